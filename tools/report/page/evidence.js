// This script draws the small picture beside each finding. A picture is a caption, and a function
// that draws it.
const evidence = (() => {
    const HEIGHT = 84;
    const LABELS = 14; // the height of the labels beneath a picture
    const model = sourceModel;

    const placeOf = (line) => `line ${line.number}`;

    // Returns the finding's lines that have figures, the cause first.
    function linesOf(finding) {
        const places = [ finding.user_line, finding.blocked_line, finding.wait_line ];
        return [...new Set(places.map(source.lineOf)) ].filter((line) => line?.facts);
    }

    function labelTime(pen, area, finding) {
        const y = area.height + LABELS / 2 + 1;
        const timeOf = (ns) => `${Number((ns / 1e9).toPrecision(3))} s`;
        if (typeof finding.since_s !== "number") {
            write(pen, timeOf(model.whole.from), 0, y, SOFT);
            write(pen, timeOf(model.whole.to), pen.width, y, SOFT, "right");
            return;
        }
        const x = lineChart.xOf(model, area, finding.since_s * 1e9);
        box(pen, x - 1, 0, 2, area.height + 3, INK);
        write(pen, `since ${timeOf(finding.since_s * 1e9)}`, x, y, INK,
              x > pen.width / 2 ? "right" : "left");
    }

    // Without lines of its own, a finding gets all of the user's lines.
    function overTime(finding, positions) {
        const own = linesOf(finding).filter((line) => line.facts.is_placed);
        const lines = own.length ? own : model.lines.filter((line) => line.facts.is_placed);
        if (!lines.length)
            return null;
        let who = model.ranks.length > 1 ? "each rank" : "";
        if (positions)
            who = `rank ${finding.rank}`;
        const what = own.length ? own.map(placeOf).join(" and ") : "your lines";
        return {
            caption : `When ${who || "the program"} was at ${what}`,
            draw(pen, area) {
                lineChart.draw(pen, model, model.mergedStrips(lines), area, positions);
                labelTime(pen, area, finding);
            }
        };
    }

    function overTimeOnItsRank(finding) {
        const position = model.ranks.findIndex(({rank}) => rank === finding.rank);
        return overTime(finding, position < 0 || model.ranks.length > 4 ? undefined : [ position ]);
    }

    // Each bar is {rank, parts}, and each part is [use, seconds].
    function barsByRank(finding, caption, bars) {
        const totals = bars.map(({parts}) => sum(parts.map(([, time_s ]) => time_s ?? 0)));
        const most = largest(totals);
        const marked = Math.max(bars.findLastIndex(({rank}) => rank <= finding.rank), 0);
        if (!most)
            return null;
        return {
            caption : `${caption}; the tallest bar is ${seconds(most)}`,
            draw(pen, area) {
                const pitch = area.width / bars.length;
                const gap = pitch > 4 ? Math.max(0.12 * pitch, 1) : 0;
                bars.forEach(({parts}, i) => {
                    let top = area.height;
                    for (const [use, time_s] of parts) {
                        const height = (time_s ?? 0) / most * area.height;
                        top -= height;
                        box(pen, i * pitch + gap / 2, top, pitch - gap, height, USES[use].colour);
                    }
                });
                const y = area.height + LABELS / 2 + 1;
                if (pitch >= 24) {
                    bars.forEach(({rank}, i) =>
                                     write(pen, `${rank}`, (i + 0.5) * pitch, y,
                                           rank === finding.rank ? INK : SOFT, "center"));
                } else if (finding.rank !== null) {
                    const x = (marked + 0.5) * pitch;
                    if (x > pen.width / 2)
                        write(pen, `rank ${finding.rank} \u25b4`, x + 3, y, INK, "right");
                    else
                        write(pen, `\u25b4 rank ${finding.rank}`, x - 3, y, INK, "left");
                }
            }
        };
    }

    function linesByRank(finding) {
        const lines = linesOf(finding);
        const hasItsRank = model.ranks.some(({rank}) => rank === finding.rank);
        if (!source.lineOf(finding.user_line)?.facts || model.ranks.length < 2 || !hasItsRank)
            return null;
        const bars = model.ranks.map(({rank}) => ({rank, parts : []}));
        // Of the other lines only the waiting is evidence, since they may do work of their own.
        const [cause, ...others] = lines;
        const waits = others.flatMap((line) => line.strips).filter(({use}) => use === "waiting");
        // The excess of a function may lie in several of its lines.
        const isOfFunction = finding.name !== "<module>" && cause.facts.function === finding.name;
        const isAlike = (line) => line.file === cause.file &&
                                  line.facts.function === finding.name && !others.includes(line);
        const causes = isOfFunction ? model.lines.filter(isAlike) : [ cause ];
        const where = isOfFunction ? `in ${finding.name}` : `at ${placeOf(cause)}`;
        for (const {position, use, cells} of [...model.mergedStrips(causes), ...waits])
            if (use !== "spare")
                bars[position].parts.push([ use, sum(cells) ]);
        const more = others.length ? `, and waiting at ${others.map(placeOf).join(" and ")}` : "";
        return barsByRank(finding, `Each rank's time ${where}${more}`, bars);
    }

    function wholeRanks(finding) {
        const heat = data.heat;
        // A group's figures may each be of another rank, so they cannot be stacked.
        if (heat.group > 1) {
            const use = heat.descheduled_s ? "idle" : "working";
            const what = heat.descheduled_s ? "without a core" : "computing";
            const times_s = heat.descheduled_s ?? heat.useful_s;
            const groups =
                heat.first_ranks.map((rank, i) => ({rank, parts : [ [ use, times_s[i] ] ]}));
            return barsByRank(finding, `The most time ${what} among each ${heat.group} ranks`,
                              groups);
        }
        const bars = heat.first_ranks.map((rank, i) => {
            const parts = [
                [ "working", (heat.computing_s ?? heat.useful_s)[i] ],
                [ "idle", heat.descheduled_s?.[i] ],
                [ "waiting", heat.mpi_s[i] + (heat.blocked_s?.[i] ?? 0) ],
            ];
            return {rank, parts};
        });
        const caption = `Each rank's time${heat.descheduled_s ? ", in grey without a core" : ""}`;
        return barsByRank(finding, caption, bars);
    }

    const lackOfCores = (finding) => data.heat.descheduled_s ? wholeRanks(finding) : null;

    function workers(finding) {
        const MOST_WORKERS = 32;
        const rows = timeline.workers.slice(0, MOST_WORKERS);
        if (!rows.length)
            return null;
        return {
            caption : "Each worker's tasks and idle time",
            draw(pen, area) {
                const pitch = area.height / rows.length;
                const height = pitch - (pitch > 4 ? 1 : 0);
                const fill = ({start, end}, bottom, share, use) => {
                    const left = lineChart.xOf(model, area, start);
                    const width = lineChart.xOf(model, area, end) - left;
                    box(pen, left, bottom, width > 4 ? width - 1 : width, -height * share,
                        USES[use].colour);
                };
                rows.forEach((row, i) => {
                    const bottom = i * pitch + height;
                    row.pools.forEach((pool) => fill(pool, bottom, 1, "idle"));
                    for (const task of row.tasks)
                        fill(task, bottom, Math.min(task.busy / (task.end - task.start), 1),
                             "working");
                });
                labelTime(pen, area, finding);
            }
        };
    }

    function memory(finding) {
        const curves = (data.memory_curves ?? []).filter((curve) => curve.at_s.length > 1);
        const sizesOf = (curve) =>
            curve.resident_bytes.map((own, i) => curve.with_children_bytes[i] ?? own);
        const most = largest(curves.flatMap(sizesOf));
        if (!most)
            return null;
        return {
            caption : `Each rank's memory over time, up to ${bytes(most)}`,
            draw(pen, area) {
                box(pen, 0, area.height - 1, area.width, 1, RULE);
                for (const curve of curves) {
                    const points = sizesOf(curve).map((size, i) => {
                        const x = lineChart.xOf(model, area, curve.at_s[i] * 1e9);
                        return [ x, area.height - (area.height - 2) * size / most ];
                    });
                    if (curve.rank === finding.rank)
                        stroke(pen, INK, 2, points);
                    else
                        stroke(pen, SOFT, 1, points);
                }
                labelTime(pen, area, finding);
            }
        };
    }

    const KINDS_BY_PICTURE = new Map([
        [ linesByRank, [ "imbalance", "serial_work", "serial_io" ] ],
        [ overTimeOnItsRank, [ "growing_steps", "slow_steps", "slowdown" ] ],
        [ workers, [ "pool_tail", "pool_starved", "tiny_tasks", "task_data" ] ],
        [ memory, [ "out_of_memory", "memory_growth", "memory_imbalance" ] ],
        [ lackOfCores, [ "too_many_threads", "shared_cores", "busy_node", "cpu_quota" ] ],
    ]);

    // Any other kind gets its lines over time, and so does one whose own picture lacks its data.
    function pictureOf(finding) {
        const [make] =
            [...KINDS_BY_PICTURE ].find(([, kinds ]) => kinds.includes(finding.kind)) ?? [];
        return make?.(finding) ?? overTime(finding) ?? wholeRanks(finding);
    }

    // Returns a list that holds the finding's figure, or nothing if the run has no times to draw.
    function figuresOf(finding) {
        const picture = pictureOf(finding);
        if (!picture)
            return [];
        const canvas = element("canvas");
        views.push(() => {
            const pen = penFor(canvas, HEIGHT);
            pen.font = "11px system-ui, sans-serif";
            picture.draw(pen, {x : 0, y : 0, width : pen.width, height : HEIGHT - LABELS});
        });
        return [ element("figure", "", canvas, element("figcaption", "", picture.caption)) ];
    }

    return {figuresOf};
})();

// This script shows an opened line: its labelled chart, its figures, and the functions beneath it.
const lineDetails = (() => {
    const SMALLEST_SHARE = 0.005;

    function describeTime(model, line, span) {
        if (!model.knowsTimeOf(line, span))
            return "No sample tells how much of its time lies in this span.";
        const figures = model.figuresOf(line, span);
        const about = figures.isEstimate ? "~" : "";
        const uses = Object.entries(figures.byUse)
                         .filter(([, time_s ]) => time_s > SMALLEST_SHARE * figures.mean_s)
                         .sort((a, b) => b[1] - a[1])
                         .map(([ use, time_s ]) => `${about}${seconds(time_s)} ${USES[use].name}`);
        if (!uses.length)
            return "It takes no time in this span.";
        if (model.ranksPresent === 1)
            return `${uses.join(", ")}.`;
        return `A rank's mean: ${uses.join(", ")}. ` +
               `Rank ${figures.slowestRank} takes longest, ${about}${seconds(figures.max_s)}.`;
    }

    function tableOfParts(facts) {
        const parts = facts.parts.filter((part) => part.share >= SMALLEST_SHARE);
        const rows = parts.map((part) => {
            const bar = gauge(part.share, USES[part.use].colour);
            const name = part.name ?? (part.use === "files" ? "calls on files" : "the line itself");
            return [ `~${percent(part.share)}`, bar, name, part.class ];
        });
        const rest = 1 - sum(parts.map((part) => part.share));
        if (rest >= SMALLEST_SHARE)
            rows.push([ `~${percent(rest)}`, gauge(rest, SOFT), "other functions", "" ]);
        const title = `beneath it, in the whole run of rank ${facts.parts_rank}`;
        return table([ [ "", "number" ], [ "", "bar" ], [ title, "" ], [ "", "faint" ] ], rows);
    }

    // Appends to `place`, which is in the page already. `sentences` say more about the line.
    function append(place, model, line, span, sentences) {
        const facts = line.facts;
        const all = [
            facts && describeTime(model, line, span),
            facts?.library && `Most of its time lies within ${facts.library}.`,
            ...sentences,
        ];
        const words = element("div", "", ...all.filter(Boolean).map((s) => element("p", "", s)));
        const canvas = element("canvas");
        if (facts?.is_placed)
            words.append(canvas);
        const parts = facts?.parts.length ? [ element("div", "parts", tableOfParts(facts)) ] : [];
        place.append(element("div", "columns", words, ...parts));
        if (facts?.is_placed) {
            const {pen, area} = lineChart.drawLarge(canvas, model, line.strips);
            lineChart.drawSelection(pen, model, span, area);
        }
    }

    return {append};
})();

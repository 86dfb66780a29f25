// This script draws a row for each thread, coloured by its innermost call. An open row shows the
// call stack too.
const timeline = (() => {
    const LEFT = 96;
    const AXIS = 22;
    const LEVEL = 15;
    const MOST_LEVELS = 12;
    const GAP = 5;
    const MOST_ARROWS = 600;
    const canvas = find("#timeline canvas");
    const whole = {from : data.from_ns, to : Math.max(data.to_ns, data.from_ns + 1)};
    const view = {...whole};

    // Native frames go by the Python function above them, whose name the user knows.
    function ownerOf(path) {
        let owner = path;
        while (owner?.function.kind === "native")
            owner = owner.parent;
        return owner ?? path;
    }

    function readBlocks(numbers) {
        const blocks = [];
        for (let i = 0, now = 0; i < numbers.length; i += 5) {
            const start = now + numbers[i];
            const stack = paths[numbers[i + 2]];
            const code = ownerOf(stack);
            const mpi = paths[numbers[i + 3]];
            now = start + numbers[i + 1];
            blocks.push(
                {start, end : now, stack, code, mpi, share : code ? numbers[i + 4] / 100 : 1});
        }
        return blocks;
    }

    const rows = data.shown.flatMap(
        (rank) => rank.threads.map(
            (thread, i) =>
                ({...thread, rank : rank.rank, first : !i, blocks : readBlocks(thread.blocks)})));

    // A task that shares its block with others is drawn as high as its worker was busy.
    function readTask([ start, length, busy, tasks, id, bytes, place ], library) {
        const entry = functions.get(id);
        return {start, end : start + length, busy, tasks, entry, bytes, place, library};
    }

    for (const row of rows.filter((row) => row.pools)) {
        row.tasks = row.pools.flatMap((pool) => pool.tasks.map((t) => readTask(t, pool.library)))
                        .sort((a, b) => a.start - b.start);
        // After its last pool's tasks, a worker waits until it is stopped.
        const last = row.pools.reduce((a, b) => a.end > b.end ? a : b);
        if (!row.first)
            last.end = Math.max(last.end, row.blocks.at(-1)?.end ?? 0);
    }
    let strip = 30;
    if (rows.length > 16)
        strip = 12;
    else if (rows.length > 8)
        strip = 20;
    const rowsByThread = new Map(rows.map((row) => [`${row.rank} ${row.number}`, row]));
    const rowsByRank = new Map(rows.filter((row) => row.first).map((row) => [row.rank, row]));
    const rowOf = (rank, thread) => rowsByThread.get(`${rank} ${thread}`) ?? rowsByRank.get(rank);
    const launches = data.shown.flatMap((rank) => rank.launches ?? []);
    const arrows =
        [...data.arrows, ...launches ].map(([ from, sender, sent, to, receiver, flight ]) => ({
                                               from : rowOf(from, sender),
                                               to : rowOf(to, receiver),
                                               sent,
                                               received : sent + flight
                                           }));
    const mainPath = (block) => block.share > 0.5 ? block.mpi : block.code;
    const innermost = (block) => block.share > 0.5 ? block.mpi : block.stack;

    // Returns, for each depth, the blocks of the calls at that depth.
    function levelsOf(row) {
        const levels = [];
        for (const block of row.blocks) {
            for (let path = innermost(block); path; path = path.parent) {
                const level = levels[path.depth] ??= [];
                const last = level[level.length - 1];
                if (last?.code === path && last.end === block.start)
                    last.end = block.end;
                else if (path.depth < MOST_LEVELS)
                    level.push({start : block.start, end : block.end, code : path, share : 0});
            }
        }
        return levels.slice(0, MOST_LEVELS);
    }

    const plotWidth = () => canvas.clientWidth - LEFT;
    const timeAt = (x) => view.from + (x - LEFT) / plotWidth() * (view.to - view.from);

    function firstEndingAfter(blocks, ns) {
        let low = 0;
        for (let high = blocks.length; low < high;) {
            const middle = (low + high) >> 1;
            if (blocks[middle].end > ns)
                high = middle;
            else
                low = middle + 1;
        }
        return low;
    }

    function isWithinChosen(path) {
        while (path && !isChosen(path.function))
            path = path.parent;
        return path || (chosen.function ?? chosen.call ?? null) === null;
    }

    function colourOf(path, row) {
        const colour = colourOnThread(path.function, row.first);
        return isWithinChosen(path) ? colour : tint(colour, 0.25);
    }

    // A task is its worker's work, whatever its function does meanwhile.
    const colourOfTask = (task) =>
        task.entry?.use === "working" ? task.entry.colour : USES.working.colour;

    function drawBlock(pen, row, block, left, right, y, height) {
        const inMpi = block.share * height;
        const path = mainPath(block);
        if (block.code)
            box(pen, left, y, right - left, height - inMpi, colourOf(block.code, row));
        if (block.mpi)
            box(pen, left, y + height - inMpi, right - left, inMpi, colourOf(block.mpi, row));
        if (right - left > 40 && !(block.code && block.mpi))
            write(pen, nameOf(path.function), left + 4, y + height / 2 + 1,
                  inkOn(colourOf(path, row)), "left", right - left - 8);
    }

    // Blocks that are narrower than a pixel share a column, split by its time in MPI.
    function drawBlocks(pen, row, blocks, y, height, xOf) {
        let column = null;
        const endColumn = () => {
            if (column)
                drawBlock(pen, row, {...column, share : column.inMpi / column.width}, column.x,
                          column.x + 1, y, height);
            column = null;
        };
        const addToColumn = (block, x, width) => {
            if (column?.x !== x) {
                endColumn();
                column = {x, width : 0, inMpi : 0, codeWidth : -1, mpiWidth : -1};
            }
            const inMpi = width * block.share;
            if (block.code && width - inMpi > column.codeWidth)
                Object.assign(column, {code : block.code, codeWidth : width - inMpi});
            if (block.mpi && inMpi > column.mpiWidth)
                Object.assign(column, {mpi : block.mpi, mpiWidth : inMpi});
            column.width += width;
            column.inMpi += inMpi;
        };
        for (let i = firstEndingAfter(blocks, view.from); blocks[i]?.start < view.to; i++) {
            const left = Math.max(xOf(blocks[i].start), LEFT);
            const right = Math.min(xOf(blocks[i].end), pen.width);
            if (right - left >= 1.5) {
                endColumn();
                drawBlock(pen, row, blocks[i], Math.round(left), Math.round(right), y, height);
            } else {
                for (let x = Math.floor(left); x < right; x++)
                    addToColumn(blocks[i], x, Math.min(right, x + 1) - Math.max(left, x));
            }
        }
        endColumn();
    }

    function drawTasks(pen, row, xOf) {
        const within = (ns) => Math.min(Math.max(xOf(ns), LEFT), pen.width);
        for (const {start, end} of row.pools)
            box(pen, within(start) - 1, row.y, within(end) - within(start) + 2, strip,
                USES.idle.colour);
        for (let i = firstEndingAfter(row.tasks, view.from); row.tasks[i]?.start < view.to; i++) {
            const task = row.tasks[i];
            const left = within(task.start);
            const width = within(task.end) - left;
            const colour = colourOfTask(task);
            const height = strip * Math.min(task.busy / Math.max(task.end - task.start, 1), 1);
            box(pen, left, row.y + strip - height, width > 4 ? width - 1 : width, height, colour);
            if (width > 40 && task.entry && height > strip * 0.9)
                write(pen, task.entry.label, left + 4, row.y + strip / 2 + 1, inkOn(colour), "left",
                      width - 8);
        }
    }

    // Returns null outside the time in which the row is a worker.
    function describeTask(row, ns) {
        const task = row.tasks[firstEndingAfter(row.tasks, ns)];
        const who = `rank ${row.rank}, ${row.worker} (${row.name})`;
        if (!(task?.start <= ns))
            return row.pools.some((p) => p.start <= ns && ns < p.end) ? [ "idle", who ] : null;
        const what = task.tasks > 1 ? `${count(task.tasks)} tasks` : "task";
        return [
            `${what}: ${task.entry?.label ?? "unknown"}`,
            task.place ? `${task.library} at ${task.place}` : task.library,
            `${who}: ${seconds(task.busy / 1e9)}` +
                (task.bytes ? `, ${count(task.bytes)} bytes sent` : "")
        ];
    }

    function drawHoles(pen, row, xOf) {
        for (const hole of row.holes ?? []) {
            const left = Math.max(xOf(hole.start), LEFT);
            const right = Math.min(xOf(hole.end), pen.width);
            if (right > left)
                box(pen, left, row.y + strip / 2 - 1, right - left, 2, SOFT);
        }
    }

    function drawArrows(pen, xOf) {
        const visible =
            arrows.filter((a) => a.from && a.to && a.received > view.from && a.sent < view.to);
        const stride = Math.ceil(visible.length / MOST_ARROWS);
        pen.globalAlpha = visible.length > 150 ? 0.22 : 0.75;
        for (let i = 0; i < visible.length; i += stride) {
            const arrow = visible[i];
            const end = [ xOf(arrow.received), arrow.to.y + strip / 2 ];
            stroke(pen, INK, 1, [ [ xOf(arrow.sent), arrow.from.y + strip / 2 ], end ]);
            box(pen, end[0] - 2, end[1] - 2, 4, 4, INK);
        }
        pen.globalAlpha = 1;
        if (stride <= 1)
            return false;
        const noun = launches.length ? "arrows" : "messages";
        return `Of ${count(visible.length)} ${noun} in view, 1 in ${stride} is drawn: zoom in.`;
    }

    // Where the path changes rank at nearly every pixel, links between ranks would hide the rows.
    function drawCriticalPath(pen, xOf) {
        const steps = data.critical
                          .map(([ rank, to ], i) => ({
                                   row : rowsByRank.get(rank),
                                   to,
                                   from : data.critical[i + 1]?.[1] ?? whole.from
                               }))
                          .filter((step) => step.to > view.from && step.from < view.to);
        const clamped = (ns) => Math.min(Math.max(xOf(ns), 0), pen.width + 4);
        steps.forEach(({row, from, to}, i) => {
            if (!row)
                return;
            const y = row.y + strip + 1;
            const before = steps[i + 1]?.row;
            if (before && steps.length < plotWidth() / 8)
                stroke(pen, INK, 1.5,
                       [ [ clamped(from), y ], [ clamped(from), before.y + strip + 1 ] ]);
            box(pen, clamped(from), y - 1, clamped(to) - clamped(from), 3, INK);
        });
    }

    function describeLimits() {
        const resolution = largest(rows.map((row) => row.resolution_ns));
        const threads = data.shown.reduce((sum, rank) => sum + rank.threads_left_out, 0);
        return [
            data.shown.length < data.ranks_chosen &&
                `${data.shown.length} of ${
                    count(data.ranks_chosen)} ranks are shown; --ranks chooses others.`,
            threads && `${threads} threads with fewer events are left out.`,
            rows.some((row) => row.holes) &&
                "The timeline was thinned: a grey line marks where calls were left out. MPYPROF_MAX_TIMELINE keeps more.",
            resolution && `The ${count(data.events)} events are aggregated: calls shorter than ${
                              seconds(resolution / 1e9)} share a block, split by its time in MPI.`,
            data.arrows.length < data.messages_between_shown &&
                `${count(data.arrows.length)} of ${
                    count(
                        data.messages_between_shown)} messages are kept: in each slice of time, the one most waited for.`,
            data.critical_is_coarse && "The critical path is approximate.",
        ];
    }

    function draw() {
        let height = AXIS;
        for (const row of rows) {
            row.y = height;
            height += strip + GAP;
            if (row.open) {
                row.levels ??= levelsOf(row);
                height += row.levels.length * LEVEL + GAP;
            }
        }
        const pen = penFor(canvas, height);
        const scale = plotWidth() / (view.to - view.from);
        const xOf = (ns) => LEFT + (ns - view.from) * scale;
        drawTimeAxis(pen, view, LEFT, height);
        for (const row of rows) {
            const arrow = row.open ? "\u25be" : "\u25b8";
            const middle = row.y + strip / 2;
            if (row.first)
                write(pen, `${arrow} rank ${row.rank}`, 0, middle, INK, "left", LEFT - 8);
            else
                write(pen, `${arrow} ${row.worker ?? row.name}`, 6, middle, SOFT, "left", LEFT - 8);
            drawHoles(pen, row, xOf);
            drawBlocks(pen, row, row.blocks, row.y, strip, xOf);
            if (row.tasks)
                drawTasks(pen, row, xOf);
            if (row.open)
                row.levels.forEach((level, depth) => drawBlocks(pen, row, level,
                                                                row.y + strip + GAP + depth * LEVEL,
                                                                LEVEL - 1, xOf));
        }
        pen.beginPath();
        pen.rect(LEFT, 0, pen.width, height);
        pen.clip();
        if (find("#show-critical").checked)
            drawCriticalPath(pen, xOf);
        remark(
            "timeline",
            data.events
                ? "Scroll to zoom, drag to move, and click a rank for its call stack. The source's figures follow what is in view."
                : "This run kept no timeline.",
            ...describeLimits(), find("#show-messages").checked && drawArrows(pen, xOf));
        Object.assign(canvas.dataset, view);
    }

    function show(from, span) {
        span = Math.min(Math.max(span, 100), whole.to - whole.from);
        view.from = Math.min(Math.max(from, whole.from), whole.to - span);
        view.to = view.from + span;
        draw();
    }

    // What the reader brings into view is selected.
    function select(from, span) {
        show(from, span);
        selection.set(view);
    }

    selection.listeners.push(() => {
        const span = selection.span ?? whole;
        if (span.from !== view.from || span.to !== view.to)
            show(span.from, span.to - span.from);
    });

    const zoom = (factor, at = (view.from + view.to) / 2) =>
        select(at - (at - view.from) * factor, (view.to - view.from) * factor);
    const rowAt = (y) => rows.filter((row) => row.y <= y).pop();

    addTips(canvas, (x, y) => {
        const row = rowAt(y);
        const ns = timeAt(x);
        if (!row || x < LEFT)
            return null;
        const depth = Math.floor((y - row.y - strip - GAP) / LEVEL);
        const ofTask = row.tasks && !(depth >= 0 && row.open) && describeTask(row, ns);
        if (ofTask)
            return ofTask;
        const blocks = (depth >= 0 && row.open ? row.levels[depth] : row.blocks) ?? [];
        const block = blocks[firstEndingAfter(blocks, ns)];
        if (!(block?.start <= ns))
            return null;
        const stack = [];
        const isMixed = block.code && block.mpi;
        let lead = isMixed ? "mostly " : "";
        for (let path = innermost(block); path && stack.length < 10; path = path.parent) {
            stack.push(lead + nameOf(path.function));
            lead = "in ";
        }
        return [
            ...stack, `rank ${row.rank}, ${row.name}: ${seconds((block.end - block.start) / 1e9)}` +
                          (isMixed ? `, ${Math.round(100 * block.share)}% in MPI` : "")
        ];
    });
    canvas.addEventListener("wheel", (event) => {
        const isWhole = view.to - view.from >= whole.to - whole.from;
        if (event.offsetX < LEFT || (isWhole && event.deltaY > 0))
            return;
        event.preventDefault();
        zoom(1.5 ** Math.max(-1, Math.min(1, event.deltaY / (event.deltaMode ? 3 : 100))),
             timeAt(event.offsetX));
    }, {passive : false});
    canvas.addEventListener("pointerdown", (event) => {
        const row = rowAt(event.offsetY);
        const grabbed = timeAt(event.offsetX);
        if (event.offsetX < LEFT && row) {
            row.open = !row.open;
            draw();
            return;
        }
        canvas.setPointerCapture(event.pointerId);
        canvas.onpointermove = (move) =>
            select(view.from + grabbed - timeAt(move.offsetX), view.to - view.from);
    });
    canvas.addEventListener("lostpointercapture", () => canvas.onpointermove = null);
    find("#zoom-in").onclick = () => zoom(0.5);
    find("#zoom-out").onclick = () => zoom(2);
    find("#zoom-all").onclick = () => select(whole.from, Infinity);
    find("#show-messages").onchange = find("#show-critical").onchange = draw;

    for (const entry of byOwnTime.slice(0, 8))
        find("#timeline .legend").appendChild(legendEntry(entry.colour, nameOf(entry))).onclick =
            () => choose(entry);
    if (data.critical.length)
        find("#timeline .legend").append(legendEntry(INK, "critical path"));
    views.push(draw);

    // Zooms to a typical call of what is chosen, and the few on either side of it.
    function showChosen(rank) {
        const row = rowsByRank.get(rank) ?? rows[0];
        const calls = [];
        let wasWithin = false;
        for (const block of row?.blocks ?? []) {
            let path = mainPath(block);
            while (path && path.function.id !== (chosen.function ?? chosen.call))
                path = path.parent;
            if (path && wasWithin)
                calls[calls.length - 1].end = block.end;
            else if (path)
                calls.push({start : block.start, end : block.end});
            wasWithin = Boolean(path);
        }
        if (!calls.length)
            return;
        const middle = calls.length >> 1;
        const from = calls[Math.max(middle - 2, 0)].start;
        const span = calls[Math.min(middle + 2, calls.length - 1)].end - from;
        row.open = true;
        show(from - span / 20, span * 1.1);
    }

    return {showChosen, workers : rows.filter((row) => row.tasks)};
})();

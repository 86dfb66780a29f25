// This script draws the call tree from the top down: of all ranks, of one, or of one beside
// another.
const flame = (() => {
    const LEVEL = 21;
    const canvas = find("#flame canvas");
    const own = find("#flame-rank");
    const other = find("#flame-against");
    const roots = paths.filter((path) => !path.parent);
    let focus = null;
    let boxes = [];

    // Returns seconds with callees, by path.
    function timesOf(choice) {
        if (choice === "mean")
            return paths.map((path) => path.mean_s);
        const times =
            data.shown.find((rank) => `${rank.rank}` === choice).own_ns.map((ns) => ns / 1e9);
        for (let i = paths.length; i-- > 0;)
            if (paths[i].parent)
                times[paths[i].parent.index] += times[i];
        return times;
    }

    // In a difference a box needs room for whichever side is longer.
    function widthsOf(times, others) {
        const widths = times.map(() => 0);
        for (let i = paths.length; i-- > 0;) {
            widths[i] = Math.max(widths[i], times[i], others?.[i] ?? 0);
            if (paths[i].parent)
                widths[paths[i].parent.index] += widths[i];
        }
        return widths;
    }

    function layOut(widths) {
        const tops = focus && widths[focus.index] ? [ focus ] : roots;
        const laid = [];
        const scale = canvas.clientWidth / tops.reduce((sum, path) => sum + widths[path.index], 0);
        const place = (siblings, x) => siblings.forEach((path) => {
            const width = widths[path.index] * scale;
            if (width >= 1) {
                laid.push({path, x, width});
                place(path.children, x);
            }
            x += width;
        });
        for (let path = tops[0]?.parent; path; path = path.parent)
            laid.push({path, x : 0, width : canvas.clientWidth});
        place(tops, 0);
        return laid;
    }

    function draw() {
        const times = timesOf(own.value);
        const others = other.value ? timesOf(other.value) : null;
        boxes = layOut(widthsOf(times, others));
        const pen = penFor(canvas, (largest(boxes.map(({path}) => path.depth)) + 1) * LEVEL);
        const most = others && largest(times.map((time, i) => Math.abs(time - others[i])));
        for (const laid of boxes) {
            const {path, x, width} = laid;
            const y = path.depth * LEVEL;
            const time = times[path.index];
            const change = others && time - others[path.index];
            const strength = Math.abs(change) / most || 0;
            const hue = USES[path.function.use].colour;
            let colour = path.function.colour;
            if (others) {
                colour = change < 0 ? "#ffffff" : tint(hue, 0.12 + 0.88 * strength);
                laid.figure = signedSeconds(change);
                laid.detail = `${seconds(time)} against ${seconds(others[path.index])}`;
            } else {
                const knowsCalls = own.value === "mean" && path.calls !== null;
                const about = path.calls_estimated ? "~" : "";
                laid.figure = seconds(time);
                laid.detail = knowsCalls && `${about}${count(path.calls)} calls on all ranks`;
            }
            box(pen, x, y, Math.max(width - 1, 1), LEVEL - 1, colour);
            if (change < 0)
                Object.assign(pen, {strokeStyle : tint(hue, 0.3 + 0.7 * strength), lineWidth : 2})
                    .strokeRect(x + 1, y + 1, Math.max(width - 3, 0), LEVEL - 3);
            if (isChosen(path.function))
                Object.assign(pen, {strokeStyle : INK, lineWidth : 2})
                    .strokeRect(x + 1, y + 1, width - 3, LEVEL - 3);
            write(pen, `${nameOf(path.function)}  ${laid.figure}`, x + 5, y + LEVEL / 2,
                  inkOn(colour), "left", width - 10);
        }
        remark(
            "flame",
            others
                ? "A filled box takes longer on the first, and an outlined one on the second; a box is as wide as the longer."
                : "A box is as wide as its time, with callees and over all threads.",
            "Click one to zoom, and again to go back.",
            data.paths_are_cut && "The shortest paths are aggregated into their callers.",
            boxes.some(({path}) => path.function.estimated) && "~ marks an estimate from samples.");
    }

    const boxAt = (x, y) => boxes.find((laid) => laid.path.depth === Math.floor(y / LEVEL) &&
                                                 x >= laid.x && x < laid.x + laid.width);
    addTips(canvas, (x, y) => {
        const laid = boxAt(x, y);
        return laid && [ nameOf(laid.path.function), laid.figure, laid.detail ];
    });
    canvas.onclick = (event) => {
        const path = boxAt(event.offsetX, event.offsetY)?.path;
        focus = path === focus ? null : path;
        draw();
    };
    other.add(new Option("nothing", ""));
    for (const select of [own, other]) {
        select.add(new Option("mean of all ranks", "mean"));
        data.shown.forEach(({rank}) => select.add(new Option(`rank ${rank}`, rank)));
        select.onchange = draw;
    }
    views.push(draw);

    // Shows a rank against the rank that computes least or, given no rank, all ranks.
    function compare(rank) {
        const rest = data.shown.filter((shown) => shown.rank !== rank)
                         .sort((a, b) => a.useful_s - b.useful_s);
        if (rest.length && rest.length < data.shown.length) {
            own.value = rank;
            other.value = rest[0].rank;
        } else {
            own.value = "mean";
            other.value = "";
        }
        focus = null;
    }

    return {compare};
})();

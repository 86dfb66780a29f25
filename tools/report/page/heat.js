// This script draws functions by rank, under a few rows for the ranks' whole time.
(() => {
    const TOP = 20;
    const ROW = 22;
    const RIGHT = 84;
    const canvas = find("#heat canvas");
    const {group, first_ranks : ranks} = data.heat;
    const wholes = [
        {
            name : "all computing",
            use : "working",
            values : data.heat.computing_s || data.heat.useful_s
        },
        {name : "of which I/O", use : "files", values : data.heat.io_s},
        {name : "of which for the GPU", use : "gpu", values : data.heat.device_wait_s},
        {name : "blocked", use : "waiting", values : data.heat.blocked_s},
        {name : "no core", use : "idle", values : data.heat.descheduled_s},
        {name : `all ${data.comm_name}`, use : "waiting", values : data.heat.mpi_s}
    ].filter((row) => row.values);
    const left = () => Math.min(300, canvas.clientWidth / 3);
    const cellWidth = () => (canvas.clientWidth - left() - RIGHT) / ranks.length;
    const rows = () => [...wholes, ...data.heat.rows.map((row) => {
        const entry = functions.get(row.function_id);
        return {
            ...row,
            entry,
            name : nameOf(entry),
            use : entry.use,
            values : row[find("#heat-figure").value]
        };
    })];
    const rowAt = (y) => rows()[Math.floor((y - TOP) / ROW)];

    function draw() {
        const all = rows();
        const pen = penFor(canvas, TOP + all.length * ROW);
        const width = cellWidth();
        const x0 = left();
        const gap = width > 8 ? 2 : 0;
        const most = largest(all.flatMap((row) => row.values));
        for (let i = 0; i < ranks.length; i += Math.ceil(64 / width))
            write(pen, `${i ? "" : "rank "}${ranks[i]}`, x0 + (i + 0.5) * width, 9, SOFT, "center");
        write(pen, "imbalance", pen.width, 9, SOFT, "right");
        all.forEach((row, r) => {
            const y = TOP + r * ROW;
            const middle = y + ROW / 2;
            const full = find("#heat-scale").value === "row" ? largest(row.values) : most;
            if (row.entry && isChosen(row.entry))
                box(pen, 0, y - 1, pen.width, ROW, MARK);
            write(pen, row.name, x0 - 10, middle, row.entry ? INK : SOFT, "right", x0 - 14);
            row.values.forEach((value, i) => {
                const strength = value / full || 0;
                const x = Math.round(x0 + i * width);
                const colour = tint(USES[row.use].colour, strength);
                if (value !== null)
                    box(pen, x, y, Math.round(x0 + (i + 1) * width) - x - gap, ROW - 2, colour);
                if (width > 56)
                    write(pen, seconds(value), x + width / 2, middle, inkOn(colour), "center");
            });
            if (row.entry && row.imbalance_pct !== null)
                write(pen, percent(row.imbalance_pct / 100), pen.width, middle, SOFT, "right");
        });
    }

    addTips(canvas, (x, y) => {
        const row = rowAt(y);
        const i = Math.floor((x - left()) / cellWidth());
        const who = group > 1 ? `the most among ${group} ranks from` : "rank";
        return row && [ row.name, i in ranks && `${who} ${ranks[i]}: ${seconds(row.values[i])}` ];
    });
    canvas.onclick = (event) => rowAt(event.offsetY)?.entry && choose(rowAt(event.offsetY).entry);
    find("#heat-figure").onchange = find("#heat-scale").onchange = draw;
    remark(
        "heat",
        "Imbalance is that of the time with callees. Click a function to pick it out in the other views.",
        group > 1 && `The ranks are aggregated: a column shows the most among ${group}.`);
    views.push(draw);
})();

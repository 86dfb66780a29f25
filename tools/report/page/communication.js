// This script writes the remark on the waits, and draws who sends to whom.
remark("waits", !data.blocks.waits.length && "No rank was seen to wait for another.",
       data.waits_sample && "Waits are estimated from a part of the trace; --waits reads all.");

(() => {
    const LEFT = 76;
    const TOP = 22;
    const canvas = find("#messages canvas");
    const {group, cells} = data.matrix;
    const side = Math.ceil(data.ranks / group);
    if (!cells.length) {
        canvas.remove();
        return remark("messages", "No point-to-point message was sent.");
    }
    const cellWidth = () => Math.min(canvas.clientWidth - LEFT, side * 70, 420) / side;
    const ranksOf = (i) =>
        group > 1 ? `ranks ${i * group}-${Math.min(data.ranks, (i + 1) * group) - 1}` : `rank ${i}`;

    function draw() {
        const width = cellWidth();
        const pen = penFor(canvas, TOP + side * width);
        const gap = width > 8 ? 2 : 0;
        const ofBytes = find("#matrix-figure").value === "bytes";
        const wordsOf = ofBytes ? bytes : count;
        const valueOf = (cell) => cell[ofBytes ? 3 : 2];
        const most = largest(cells.map(valueOf));
        box(pen, LEFT, TOP, side * width - gap, side * width - gap, "#f6f7fa");
        for (let i = 0; i < side; i += Math.ceil(52 / width)) {
            write(pen, `${i ? "" : "to "}${i * group}`, LEFT + (i + 0.5) * width, 10, SOFT,
                  "center");
            write(pen, `${i ? "" : "from "}${i * group}`, LEFT - 8, TOP + (i + 0.5) * width, SOFT,
                  "right");
        }
        for (const cell of cells) {
            const x = LEFT + cell[1] * width;
            const y = TOP + cell[0] * width;
            const strength = 0.15 + 0.85 * (valueOf(cell) / most || 0);
            box(pen, x, y, width - gap, width - gap, tint(SLATE, strength));
            if (width > 56)
                write(pen, wordsOf(valueOf(cell)), x + width / 2, y + width / 2,
                      strength > 0.6 ? "#fff" : INK, "center");
        }
    }

    addTips(canvas, (x, y) => {
        const from = Math.floor((y - TOP) / cellWidth());
        const to = Math.floor((x - LEFT) / cellWidth());
        const cell = cells.find(([ i, j ]) => i === from && j === to);
        return cell && [
            `${ranksOf(from)} to ${ranksOf(to)}`, `${count(cell[2])} messages, ${bytes(cell[3])}`
        ];
    });
    find("#matrix-figure").onchange = draw;
    views.push(draw);

    remark("messages", "Point-to-point messages, by world rank.",
           group > 1 && `The ranks are aggregated: a cell sums ${group} by ${group}.`);
})();

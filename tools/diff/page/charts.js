// This script draws the charts that set runs side by side: bars of their runtimes, and the curve of
// a scaling study.
const charts = (() => {
    const USE_OF_CLASS = {
        compute : "working",
        device_wait : "gpu",
        io : "files",
        communication : "waiting",
        other : "idle"
    };

    // Draws a bar for each run, divided as the time of the rank that computes longest is.
    function drawBars(canvas, runs) {
        const PITCH = 30;
        const LEFT = 96;
        const RIGHT = 70;
        const pen = penFor(canvas, runs.length * PITCH);
        const scale = (pen.width - LEFT - RIGHT) / largest(runs.map((run) => run.wall_s));
        runs.forEach((run, i) => {
            const middle = (i + 0.5) * PITCH;
            write(pen, run.label, 0, middle, INK, "left", LEFT - 4);
            let x = LEFT;
            for (const [name, use] of Object.entries(USE_OF_CLASS)) {
                const width = run.classes_s[name] * scale;
                const colour = USES[use].colour;
                box(pen, x, i * PITCH + 3, width, PITCH - 6, colour);
                if (width > 56)
                    write(pen, seconds(run.classes_s[name]), x + 5, middle, inkOn(colour));
                x += width;
            }
            write(pen, seconds(run.wall_s), x + 6, middle, INK);
        });
    }

    function dot(pen, [ x, y ], fill) {
        Object.assign(pen, {fillStyle : fill, strokeStyle : INK, lineWidth : 2}).beginPath();
        pen.arc(x, y, 4, 0, 2 * Math.PI);
        pen.fill();
        pen.stroke();
    }

    function dashed(pen, colour, points) {
        pen.setLineDash([ 5, 4 ]);
        stroke(pen, colour, 1.5, points);
        pen.setLineDash([]);
    }

    // Maps values on to pixels by their logarithms.
    function logScale(values, fromPixel, toPixel) {
        const logs = values.filter((value) => value > 0).map(Math.log);
        const low = Math.min(...logs) - 0.1;
        const high = Math.max(...logs) + 0.1;
        return (value) =>
                   fromPixel + (toPixel - fromPixel) * (Math.log(value) - low) / (high - low);
    }

    // Draws the runtime against the ranks, with perfect scaling and the prediction's range.
    function drawScaling(canvas, study) {
        const HEIGHT = 250;
        const BOTTOM = HEIGHT - 36;
        const {steps, prediction} = study;
        const first = steps[0];
        const widths = [...steps, prediction ].filter(Boolean).map((step) => step.ranks);
        const ideal_s = (ranks) => first.wall_s * (study.weak ? 1 : first.ranks / ranks);
        const times_s = [
            ...steps.map((step) => step.wall_s), ...widths.map(ideal_s), prediction?.low_s,
            prediction?.high_s
        ];
        const pen = penFor(canvas, HEIGHT);
        const xOf = logScale(widths, 44, pen.width - 124);
        const yOf = logScale(times_s, BOTTOM - 10, 20);
        const pointOf = (step) => [xOf(step.ranks), yOf(step.wall_s)];
        for (const ranks of widths) {
            box(pen, xOf(ranks), 0, 1, BOTTOM, RULE);
            write(pen, count(ranks), xOf(ranks), BOTTOM + 10, SOFT, "center");
        }
        write(pen, "ranks (both axes are logarithmic)", pen.width / 2, HEIGHT - 8, SOFT, "center");
        const ideal = [ first.ranks, largest(widths) ].map((n) => [xOf(n), yOf(ideal_s(n))]);
        stroke(pen, "#b4bbc8", 1.5, ideal);
        const isClear = Math.abs(ideal[1][1] - pointOf(prediction ?? steps.at(-1))[1]) > 14;
        write(pen, "perfect scaling", ideal[1][0] + 10, ideal[1][1] + (isClear ? 0 : 15), SOFT);
        stroke(pen, INK, 2, steps.map(pointOf));
        if (prediction) {
            const [x, y] = pointOf(prediction);
            const [low, high] = [ prediction.low_s, prediction.high_s ].map(yOf);
            dashed(pen, INK,
                   [ pointOf(steps.findLast((s) => s.ranks <= prediction.ranks)), [ x, y ] ]);
            box(pen, x - 7, high, 14, low - high, "rgb(28 36 51 / 25%)");
            dot(pen, [ x, y ], "#fff");
            write(pen, `~${seconds(prediction.wall_s)}, predicted`, x + 10, y, INK);
        }
        for (const step of steps) {
            const [x, y] = pointOf(step);
            dot(pen, [ x, y ], INK);
            const rises = (steps[steps.indexOf(step) + 1] ?? prediction)?.wall_s > step.wall_s;
            write(pen, seconds(step.wall_s), x, y - 14, INK, rises ? "right" : "left");
        }
    }

    return {drawBars, drawScaling};
})();

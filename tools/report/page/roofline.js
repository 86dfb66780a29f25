// This script plots kernels by their FLOPs per byte and their speed, under one thread's ceilings.
(() => {
    const LEFT = 64;
    const BOTTOM = 40;
    const HEIGHT = 340;
    const canvas = find("#roofline canvas"),
          {peak_gflops_per_s : peak, peak_gbytes_per_s : bandwidth} = data.roofline;
    const kernels = data.roofline.kernels
                        .filter((k) => k.max_s > data.wall_s / 1000 && k.flops_per_byte > 0 &&
                                       k.gflops_per_s > 0)
                        .slice(0, 16);
    if (!kernels.length) {
        canvas.remove();
        return remark("roofline", "No BLAS, LAPACK or FFTW routine takes 0.1% of the runtime.");
    }
    const hasRoof = peak > 0 && bandwidth > 0;

    // Returns the powers of ten around some values.
    function decades(values) {
        const logs = values.map(Math.log10);
        return [ Math.floor(Math.min(...logs) - 0.2), Math.ceil(Math.max(...logs) + 0.2) ];
    }

    function draw() {
        const pen = penFor(canvas, HEIGHT);
        const right = Math.min(pen.width, 900) - 20;
        const bottom = HEIGHT - BOTTOM;
        const [x0, x1] = decades(
            [...kernels.map((k) => k.flops_per_byte), ...hasRoof ? [ peak / bandwidth ] : [] ]);
        const [y0, y1] = decades([
            ...kernels.map((k) => k.gflops_per_s),
            ...hasRoof ? [ peak, 2 * bandwidth * 10 ** x0 ] : []
        ]);
        const xOf = (value) => LEFT + (Math.log10(value) - x0) / (x1 - x0) * (right - LEFT);
        const yOf = (value) => bottom - (Math.log10(value) - y0) / (y1 - y0) * (bottom - 26);
        for (let power = x0; power <= x1; power++) {
            box(pen, xOf(10 ** power), 26, 1, bottom - 26, RULE);
            write(pen, `${Number(`1e${power}`)}`, xOf(10 ** power), bottom + 12, SOFT, "center");
        }
        for (let power = y0; power <= y1; power++) {
            box(pen, LEFT, yOf(10 ** power), right - LEFT, 1, RULE);
            write(pen, `${Number(`1e${power}`)}`, LEFT - 8, yOf(10 ** power), SOFT, "right");
        }
        write(pen, "FLOPs per byte", (LEFT + right) / 2, HEIGHT - 8, SOFT, "center");
        write(pen, "GFLOP/s", 0, 8, SOFT);
        if (hasRoof) {
            stroke(pen, INK, 2, [
                [ LEFT, yOf(bandwidth * 10 ** x0) ], [ xOf(peak / bandwidth), yOf(peak) ],
                [ right, yOf(peak) ]
            ]);
            write(pen, `${peak.toPrecision(3)} GFLOP/s, ${bandwidth.toPrecision(3)} GB/s`, right,
                  yOf(peak) - 11, INK, "right");
        }
        for (const kernel of kernels) {
            Object.assign(kernel, {x : xOf(kernel.flops_per_byte), y : yOf(kernel.gflops_per_s)});
            pen.fillStyle = USES.working.colour;
            pen.beginPath();
            pen.arc(kernel.x, kernel.y, 5, 0, 2 * Math.PI);
            pen.fill();
            write(pen, printable(kernel.name), kernel.x + 9, kernel.y + 8, INK);
        }
    }

    addTips(canvas, (x, y) => {
        const kernel = kernels.find((k) => Math.hypot(k.x - x, k.y - y) < 9);
        return kernel && [
            kernel.name,
            `${kernel.calls_estimated ? "~" : ""}${kernel.gflops_per_s.toPrecision(3)} GFLOP/s at ${
                kernel.flops_per_byte.toPrecision(3)} FLOPs per byte`,
            kernel.bound && `bound by ${kernel.bound}`
        ];
    });
    remark("roofline", "FLOPs and bytes are the model's: each operand is read or written once.",
           hasRoof ? "The roof is that of one thread in double precision."
                   : "MPYPROF_ROOFLINE=1 measures the machine's ceilings.");
    views.push(draw);
})();

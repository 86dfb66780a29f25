// This script draws each shown rank's resident memory over time, with its children.
(() => {
    const LEFT = 96;
    const HEIGHT = 200;
    const BOTTOM = HEIGHT - 22;
    if (!data.memory_curves)
        return;
    const sizesOf = (curve) =>
        curve.resident_bytes.map((own, n) => curve.with_children_bytes[n] ?? own);
    const canvas = find("#memory canvas");
    const peakOf = (curve) => largest(sizesOf(curve));
    const curves = data.memory_curves.filter((curve) => curve.at_s.length)
                       .sort((a, b) => peakOf(a) - peakOf(b));
    const most = largest(curves.map(peakOf));
    const end = largest(curves.flatMap((curve) => curve.at_s));

    views.push(() => {
        const pen = penFor(canvas, HEIGHT);
        const right = pen.width - 72;
        const xOf = (s) => LEFT + s / end * (right - LEFT);
        const yOf = (size) => BOTTOM - size / most * (BOTTOM - 10);
        for (const part of [0, 0.5, 1]) {
            box(pen, LEFT, yOf(part * most), right - LEFT, 1, RULE);
            write(pen, bytes(part * most), LEFT - 8, yOf(part * most), SOFT, "right");
            write(pen, seconds(part * end), xOf(part * end), HEIGHT - 8, SOFT, "center");
        }
        curves.forEach((curve, i) => {
            const isLargest = i === curves.length - 1;
            const draw = (sizes, width) =>
                stroke(pen, isLargest ? INK : SOFT, width,
                       sizes.map((size, n) => [xOf(curve.at_s[n]), yOf(size)]));
            draw(sizesOf(curve), isLargest ? 2 : 1);
            // A thin line beneath shows the rank without its children.
            if (isLargest)
                draw(curve.resident_bytes, 1);
            if (isLargest)
                write(pen, `rank ${curve.rank}`, right + 6, yOf(most), INK);
        });
    });
})();

// This script draws charts of ranks over time. Each rank has a band, in the colours of its uses of
// time.

// Labels a span of time at the top of a canvas, from `left` to its right edge.
function drawTimeAxis(pen, span, left, height) {
    const LABEL_WIDTH = 110;
    const scale = (pen.width - left) / (span.to - span.from);
    const rough = LABEL_WIDTH / scale;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [ 1, 2, 5, 10 ].find((factor) => factor * power >= rough);
    const digits = Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(step))));
    for (let tick = Math.ceil(span.from / step); tick * step <= span.to; tick++) {
        const x = Math.round(left + (tick * step - span.from) * scale);
        box(pen, x, 4, 1, height, RULE);
        write(pen, `${(tick * step / 1e9).toFixed(digits)} s`, x + 4, 10, SOFT, "left",
              pen.width - x > 44 ? Infinity : 0);
    }
}

const lineChart = (() => {
    const GROUND = "#f2f4f7";
    const STACKED_USES = [ "working", "gpu", "files", "waiting", "idle", "spare" ];

    // `area` is {x, y, width, height}.
    function xOf(model, area, ns) {
        return area.x + area.width * (ns - model.whole.from) / model.lengthOf(null) / 1e9;
    }

    // Returns, by rank and use, how many threads were at the line in each cell on average.
    function occupancies(model, strips) {
        const byRank = model.ranks.map(() => ({}));
        for (const {position, use, cells} of strips) {
            byRank[position][use] = cells.map(
                (time_s, cell) => time_s * 1e9 / (model.edges[cell + 1] - model.edges[cell] || 1));
        }
        return byRank;
    }

    const totalOf = (uses, cell) => sum(Object.values(uses).map((cells) => cells[cell]));

    // A band is full at one thread, or at as many as share the line in its fuller cells.
    function fullBand(model, byRank) {
        const totals =
            byRank.flatMap((uses) => model.edges.slice(1).map((_, c) => totalOf(uses, c)))
                .filter((total) => total > 0)
                .sort((a, b) => a - b);
        // Samples crowd into some cells by chance, which does not raise the mean as threads do.
        const MOST_OF_ONE_THREAD = 1.25;
        if (sum(totals) <= MOST_OF_ONE_THREAD * totals.length)
            return 1;
        return Math.round(totals[Math.floor(0.9 * totals.length)]);
    }

    // A high band is filled as far as the rank was at the line. A low one is coloured as strongly.
    function drawCell(pen, uses, cell, full, {x, y, width, height}) {
        const LEAST_TO_FILL = 14;
        const LEAST_TO_DIVIDE = 3;
        const SMALLEST_SHARE = 0.003;
        const total = totalOf(uses, cell);
        if (!(total > SMALLEST_SHARE))
            return;
        const share = Math.min(total / full, 1);
        const isFilled = height >= LEAST_TO_FILL;
        const colourOf = (use) =>
            tint(USES[use].colour, isFilled ? 1 : 0.1 + 0.9 * Math.sqrt(share));
        const present = STACKED_USES.filter((use) => uses[use]?.[cell] > 0);
        if (height < LEAST_TO_DIVIDE) {
            const main = present.reduce((a, b) => uses[a][cell] >= uses[b][cell] ? a : b);
            box(pen, x, y, width, height, colourOf(main));
            return;
        }
        const scale = (isFilled ? Math.max(height * share, 1) : height) / total;
        let bottom = y + height;
        for (const use of present) {
            bottom -= uses[use][cell] * scale;
            box(pen, x, bottom, width, uses[use][cell] * scale, colourOf(use));
        }
    }

    // With `positions`, only those ranks get a band.
    function draw(pen, model, strips, area, positions = model.ranks.map((_, i) => i)) {
        const byRank = occupancies(model, strips);
        const full = fullBand(model, byRank);
        const pitch = area.height / positions.length;
        const gap = pitch >= 6 ? 1 : 0;
        const xs = model.edges.map((ns) => Math.round(xOf(model, area, ns)));
        positions.forEach((position, band) => {
            const y = area.y + Math.round(band * pitch);
            const height = area.y + Math.round((band + 1) * pitch) - y - gap;
            box(pen, area.x, y, area.width, height, GROUND);
            for (let cell = 0; cell < model.cellCount; cell++) {
                const width = Math.max(xs[cell + 1] - xs[cell], 1);
                drawCell(pen, byRank[position], cell, full, {x : xs[cell], y, width, height});
            }
        });
    }

    // Fades what lies outside the span.
    function drawSelection(pen, model, span, area) {
        if (!span)
            return;
        const VEIL = "rgb(255 255 255 / 70%)";
        const left = xOf(model, area, span.from);
        const right = xOf(model, area, span.to);
        box(pen, area.x, area.y, left - area.x, area.height, VEIL);
        box(pen, right, area.y, area.x + area.width - right, area.height, VEIL);
        box(pen, left, area.y, 1, area.height, INK);
        box(pen, right - 1, area.y, 1, area.height, INK);
    }

    // Draws a labelled chart that fills a canvas. Returns the pen and the area of the bands.
    function drawLarge(canvas, model, strips) {
        const LEFT = 72;
        const AXIS = 20;
        const ranks = Math.max(model.ranks.length, 1);
        const pitch = Math.min(Math.max(Math.floor(80 / ranks), 4), 36);
        const pen = penFor(canvas, AXIS + ranks * pitch + 4);
        const area = {x : LEFT, y : AXIS, width : pen.width - LEFT, height : ranks * pitch};
        drawTimeAxis(pen, model.whole, LEFT, AXIS - 4);
        for (let i = 0; i < model.ranks.length; i += Math.ceil(14 / pitch))
            write(pen, `rank ${model.ranks[i].rank}`, 0, AXIS + (i + 0.5) * pitch, SOFT);
        draw(pen, model, strips, area);
        return {pen, area};
    }

    // Draws the small chart beside a line. Its pixels are kept, since only the selection changes
    // often.
    function drawBeside(canvas, width, model, line, span) {
        const height = Math.min(Math.max(6 * model.ranks.length, 22), 32);
        const area = {x : 0, y : 0, width, height};
        if (!line.facts.is_placed) {
            write(penFor(canvas, height, width), "not sampled", 0, height / 2, SOFT);
            return;
        }
        if (line.picture?.width !== width) {
            line.picture = {width, canvas : element("canvas")};
            draw(penFor(line.picture.canvas, height, width), model, line.strips, area);
        }
        const pen = penFor(canvas, height, width);
        pen.drawImage(line.picture.canvas, 0, 0, width, height);
        drawSelection(pen, model, span, area);
    }

    return {xOf, draw, drawLarge, drawBeside, drawSelection};
})();

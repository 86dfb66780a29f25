// This script charts all the user's lines together, and lets the reader select a span of time
// there.
const sourceModel = new SourceModel(data.source);

(() => {
    const SHORTEST_DRAG = 4; // in pixels
    const canvas = find("#all-lines");
    const strips = sourceModel.mergedStrips(sourceModel.lines.filter((l) => l.facts.is_placed));
    let area = null;

    function describeSpan() {
        const span = selection.span;
        const length_s = sourceModel.lengthOf(span);
        if (span) {
            const digits = Math.min(Math.max(2 - Math.floor(Math.log10(length_s)), 0), 9);
            const [from, to] = [ span.from, span.to ].map((ns) => (ns / 1e9).toFixed(digits));
            return `Figures for ${from} to ${to} s`;
        }
        let words = `Figures for all ${seconds(length_s)}`;
        if (length_s > 1.02 * data.wall_s)
            words += ", with start-up and exit";
        if (strips.length)
            words += ". Drag over the chart to select a span.";
        return words;
    }

    function draw() {
        find("#span").textContent = describeSpan();
        if (!strips.length)
            return;
        const chart = lineChart.drawLarge(canvas, sourceModel, strips);
        area = chart.area;
        lineChart.drawSelection(chart.pen, sourceModel, selection.span, area);
    }

    function timeAt(x) {
        const share = Math.min(Math.max((x - area.x) / area.width, 0), 1);
        return selection.whole.from + share * (selection.whole.to - selection.whole.from);
    }

    function selectBetween(firstX, secondX) {
        const from = timeAt(Math.min(firstX, secondX));
        const to = timeAt(Math.max(firstX, secondX));
        const isClick = Math.abs(firstX - secondX) < SHORTEST_DRAG || from === to;
        selection.set(isClick ? null : {from, to});
    }

    canvas.onpointerdown = (down) => {
        const firstX = down.offsetX;
        canvas.setPointerCapture(down.pointerId);
        canvas.onpointermove = (move) => selectBetween(firstX, move.offsetX);
        canvas.onpointerup = canvas.onpointermove;
    };
    canvas.addEventListener("lostpointercapture", () => {
        canvas.onpointermove = null;
        canvas.onpointerup = null;
    });
    if (!strips.length)
        canvas.remove();
    find("#select-loop").hidden = !sourceModel.loop;
    find("#select-loop").onclick = () => selection.set(sourceModel.loop);
    find("#select-all").onclick = () => selection.set(null);
    selection.listeners.push(draw);
    views.push(draw);
})();

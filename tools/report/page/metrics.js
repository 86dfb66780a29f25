// Named tracks and metrics, each with the lines that add most to it.
(() => {
    const MOST_LINES = 5;
    const lineOf = (line) => `\u2003${line.path.slice(-3).join(" > ")} ${placeOf(line)}`;

    function list(heading, sums, wordTotal) {
        const rows = sums.flatMap(
            (sum) => [
                [ element("b", "", sum.name), wordTotal(sum) ],
                ...sum.lines.slice(0, MOST_LINES).map((line) => [lineOf(line), wordTotal(line)])]);
        if (rows.length)
            find("#metrics .columns")
                .append(table([ [ heading ], [ "all ranks", "number" ] ], rows));
    }

    list("track, and where its work was issued", data.tracks, (row) => seconds(row.total_s));
    list("metric", data.metrics, (row) => count(row.total));
    find("#metrics").hidden = !data.tracks.length && !data.metrics.length;
})();

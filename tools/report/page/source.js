// Lines that were timed or sampled and lines that made MPI calls, among what is known around them.
(() => {
    const MOST_FILES = 8, MOST_SITES = 12, files = new Map();

    function lineOf(file, number) {
        if (!files.has(file))
            files.set(file, {name : file, lines : new Map(), weight : 0});
        const {lines} = files.get(file);
        return lines.get(number) ?? lines.set(number, {number, text : "", calls : []}).get(number);
    }

    for (const {file, first, lines} of data.excerpts)
        lines.forEach((text, i) => lineOf(file, first + i).text = text);
    const isPython = (row) => row.file && !row.file.startsWith("<frozen ");
    const isImport = (row) =>
        row.estimated && row.function === "<module>" && row.file.includes("/lib/python");
    for (const row of data.lines.filter((row) => isPython(row) && !isImport(row))) {
        const line = lineOf(row.file, row.line);
        line.text = row.source || line.text;
        line.timed ??= row;
    }
    for (const row of data.call_sites.slice(0, MOST_SITES).filter(isPython))
        lineOf(row.file, row.line).calls.push(row);
    for (const file of files.values())
        file.weight =
            largest([...file.lines.values() ].map((line) => (line.timed ?? line.calls[0])?.mean_s));
    const most = largest([...files.values() ].map((file) => file.weight));

    function cellsOf(line) {
        const row = line.timed ?? line.calls[0], about = row?.estimated ? "~" : "";
        const figures = row ? [row.estimated ? "" : count(row.total_hits ?? row.total_calls), about + seconds(row.mean_s), about + seconds(row.max_s),
                               row.slowest_rank, gauge(row.mean_s / most, line.timed ? CODE : MPI)] : Array(5).fill("");
        return [
            line.number, ...figures, line.text, line.calls.map((call) => call.name).join(", ")
        ];
    }

    const columns = [
        [ "line", "number" ], [ "hits", "number" ], [ "mean", "number" ], [ "max", "number" ],
        [ "on rank", "number" ], [ "", "bar" ], [ "", "text" ], [ "", "call" ]
    ];
    for (const file of [...files.values()]
             .sort((a, b) => b.weight - a.weight)
             .slice(0, MOST_FILES)) {
        const lines = [...file.lines.values() ].sort((a, b) => a.number - b.number);
        const listing = table(columns, lines.map(cellsOf));
        find("#source div").append(element("h3", "", file.name), listing);
        lines.forEach((line, i) => {
            const row = listing.rows[i + 1];
            row.classList.toggle("apart", i > 0 && line.number > lines[i - 1].number + 1);
            views.push(() => row.classList.toggle("chosen",
                                                  chosen.line === `${file.name}:${line.number}`));
        });
    }
    remark(
        "source", files.size && "Times are by rank, with callees.",
        files.size > MOST_FILES && `${MOST_FILES} of ${files.size} files are shown.`,
        data.lines.some((row) => row.estimated) && "~ marks an estimate from samples, outside MPI.",
        !data.lines.length &&
            "To time lines other than MPI calls, set MPYPROF_LINES or MPYPROF_MODE=trace,sample.");
})();

// This script lists the user's files, with a chart and figures beside each line that matters, and
// makes links to the lines.
const source = (() => {
    const model = sourceModel;
    const MOST_OPEN_FILES = 4;
    const NOTABLE_SHARE = 0.02;
    const STRONG_SHARE = 0.1;
    const hasRanks = model.ranksPresent > 1;

    // A library's lines are listed only if they were timed, or if whole stacks were sampled.
    function addTimedLinesAndCalls() {
        const MOST_LIBRARY_CALLS = 12;
        const hasPlace = (row) => row.file && row.line > 0 && !row.file.startsWith("<frozen ");
        const isImport = (row) =>
            row.estimated && row.function === "<module>" && row.file.includes("/lib/python");
        for (const row of data.lines.filter((row) => hasPlace(row) && !isImport(row)))
            model.lineAt(row.file, row.line, row.source).timed ??= row;
        data.call_sites.forEach((row, index) => {
            if (hasPlace(row) &&
                (model.files.has(row.file) || (!model.lines.length && index < MOST_LIBRARY_CALLS)))
                (model.lineAt(row.file, row.line).calls ??= []).push(row);
        });
    }

    function addLinesOfFindings() {
        const places = data.findings.flatMap((f) => [f.user_line, f.wait_line, f.blocked_line]);
        for (const place of places.filter((place) => place?.file))
            model.lineAt(place.file, place.line, place.source).isNamed = true;
    }

    const hasFigures = (line) => model.matters(line) || Boolean(line.isNamed && line.facts);
    const isCounted = (line) => Boolean(line.timed && !line.timed.estimated);
    const isLongCaller = (line) => line.timed?.mean_s > NOTABLE_SHARE * model.lengthOf(null);
    const matters = (line) =>
        hasFigures(line) || Boolean(line.isNamed) || isCounted(line) || isLongCaller(line);

    function writeShare(cell, time_s, figures) {
        const share = time_s / model.lengthOf(selection.span);
        const about = figures.isEstimate ? "~" : "";
        cell.textContent = share ? about + percent(share) : "0";
        cell.classList.toggle("strong", share >= STRONG_SHARE);
    }

    function barOfUses(figures) {
        const full_s = Math.max(model.lengthOf(selection.span), figures.mean_s);
        const uses = Object.entries(figures.byUse).filter(([ use ]) => use !== "spare");
        const fills = uses.map(([ use, time_s ]) => gauge(time_s / full_s, USES[use].colour));
        return element("div", "gauge", ...fills.map((one) => one.firstChild));
    }

    // Null is unknown. A time that is too small a part of `whole_s` to mean anything is 0.
    function writeEstimate(cell, time_s, whole_s) {
        const isNothing = Math.abs(time_s) < 0.0005 * whole_s;
        if (time_s === null)
            cell.textContent = "?";
        else if (isNothing)
            cell.textContent = "0";
        else
            cell.textContent = `~${time_s < 0 ? "\u2212" : ""}${seconds(Math.abs(time_s))}`;
        cell.classList.toggle("strong", time_s >= STRONG_SHARE * whole_s);
        cell.classList.toggle("faint", time_s === null || isNothing);
    }

    function fillFigures(line, cells) {
        const span = selection.span;
        const figures = model.figuresOf(line, span);
        const [, share, max, caused] = cells;
        if (model.knowsTimeOf(line, span)) {
            writeShare(share, figures.mean_s, figures);
            share.append(barOfUses(figures));
            if (hasRanks)
                writeShare(max, figures.max_s, figures);
        } else {
            share.textContent = "?";
            if (hasRanks)
                max.textContent = "?";
        }
        if (hasRanks)
            writeEstimate(caused, figures.caused_s,
                          model.lengthOf(span) * (model.ranksPresent - 1));
        writeEstimate(cells.at(-1), line.facts.gain_s, data.wall_s);
    }

    // These figures are for the whole run, so a selection leaves them out.
    function describeCallees(line) {
        if (selection.span || !(isCounted(line) || isLongCaller(line)))
            return "";
        const about = line.timed.estimated ? "~" : "";
        const hits = isCounted(line) && `${count(line.timed.total_hits)} hits`;
        return dotted(hits, `${about}${seconds(line.timed.mean_s)} with callees`);
    }

    function fill(line, cells, chartWidth) {
        if (!hasFigures(line)) {
            if (line.timed)
                cells[0].textContent = describeCallees(line);
            return;
        }
        const canvas = cells[0].firstChild ?? cells[0].appendChild(element("canvas"));
        fillFigures(line, cells);
        lineChart.drawBeside(canvas, chartWidth, model, line, selection.span);
    }

    function sentencesOf(line) {
        const {facts, timed} = line;
        const sentences = [];
        if (facts?.caused_s && hasRanks)
            sentences.push(`In the whole run, other ranks wait ~${seconds(facts.caused_s)} ` +
                           `because of it, most for rank ${facts.blamed_rank}.`);
        if (isCounted(line))
            sentences.push(`It was timed: ${count(timed.total_hits)} hits on all ranks, and ` +
                           `${seconds(timed.mean_s)} a rank with its callees.`);
        else if (timed?.mean_s > 1.1 * (line.whole?.mean_s ?? 0))
            sentences.push(
                `With its callees it takes ~${seconds(timed.mean_s)} a rank outside ` +
                `${data.comm_name}, and ~${seconds(timed.max_s)} on rank ${timed.slowest_rank}.`);
        for (const call of line.calls ?? [])
            sentences.push(`${call.name}: ${count(call.total_calls)} calls on all ranks, and ` +
                           `${seconds(call.mean_s)} a rank.`);
        return sentences;
    }

    function detailsOf(line) {
        if (!hasFigures(line) && !line.calls && !isCounted(line) && !isLongCaller(line))
            return null;
        return (place) => {
            place.replaceChildren();
            lineDetails.append(place, model, line, selection.span, sentencesOf(line));
        };
    }

    const columns = [
        [
            hasRanks ? "ranks over time" : "over time", "chart",
            "Each rank has a band, which is as strong as the rank was at this line."
        ],
        [
            "share of run", "amount",
            "The line's own time, as a mean over the ranks. Threads add up."
        ],
        hasRanks && [ "on slowest rank", "amount", "The same on the rank where it is most." ],
        hasRanks &&
            [
                "waiting it causes", "amount",
                "How long all other ranks together wait because of this line."
            ],
        [ "gain without it", "amount", "What the whole run would save without this line." ],
    ].filter(Boolean);

    const shareOf = (lines) =>
        sum(lines.map((line) => line.whole?.mean_s ?? 0)) / model.lengthOf(null);
    const weightOf = (line) => line.whole?.max_s ?? 0.01 * (line.timed ?? line.calls?.[0])?.mean_s;

    function makeListings() {
        const files = [...model.files.values() ].filter((file) => file.lines.size);
        const linesOf = (file) => [...file.lines.values()];
        for (const file of files)
            file.weight = sum(linesOf(file).map((line) => weightOf(line) || 0));
        files.sort((a, b) => b.weight - a.weight);
        return new Map(files.map((file) => {
            const share = shareOf(linesOf(file));
            const note = share >= 0.001 && `~${percent(share)} of the run`;
            return [ file, new Listing(file, {columns, matters, fill, detailsOf}, note) ];
        }));
    }

    addTimedLinesAndCalls();
    addLinesOfFindings();
    const listings = makeListings();
    [...listings.values()].forEach((listing, index) => {
        find("#source .files").append(listing.element);
        const isNotable = listing.file.weight > NOTABLE_SHARE * model.lengthOf(null);
        if (!index || (index < MOST_OPEN_FILES && isNotable))
            listing.open();
    });

    function update() {
        columns[1][0] = selection.span ? "share of span" : "share of run";
        listings.forEach((listing) => listing.update());
    }

    selection.listeners.push(update);
    addEventListener("resize", update);

    // `place` has a file and a line, or is null.
    const lineOf = (place) => model.files.get(place?.file)?.lines.get(place.line);
    const reveal = (line) => listings.get(line.file).reveal(line);

    function linkTo(line, text) {
        const link = Object.assign(element("a", "", text), {href : "#source"});
        link.onclick = (event) => {
            event.preventDefault();
            event.stopPropagation();
            reveal(line);
        };
        return link;
    }

    // The summary cuts a long name short with three dots.
    function isCalled(file, name) {
        const base = baseName(file.path);
        return name.endsWith("...") ? base.startsWith(name.slice(0, -3)) : base === name;
    }

    // Makes a link of each "name.py:12" within the element that can be only one of the listed
    // lines.
    function linkPlaces(within) {
        const walker = document.createTreeWalker(within, NodeFilter.SHOW_TEXT);
        const nodes = [];
        while (walker.nextNode())
            nodes.push(walker.currentNode);
        for (const node of nodes) {
            const pieces = node.data.split(/([^\s(:]+:\d+)/).map((piece, index) => {
                const [name, number] = piece.split(":");
                const files = [...listings.keys() ].filter((file) => isCalled(file, name));
                const line = index % 2 && files.length === 1 && files[0].lines.get(Number(number));
                return line ? linkTo(line, piece) : piece;
            });
            if (pieces.length > 1)
                node.replaceWith(...pieces);
        }
    }

    for (const place of document.querySelectorAll("#overview, #waits, #files, #memory"))
        linkPlaces(place);
    const cell_s = model.lengthOf(null) / model.cellCount;
    remark("source",
           listings.size ? "Click a line to see what runs beneath it."
                         : "No line of your own code was sampled, was timed or made a call.",
           listings.size && "~ marks an estimate, and ? what is not known.",
           model.lines.length &&
               `Time is resolved to ${seconds(cell_s)} at best, and gains are for the whole run.`,
           model.isSample() &&
               `${model.ranks.length} ranks stand for all ${count(model.ranksPresent)}.`,
           data.source.lines_are_cut && "Only the longest lines have figures.");

    return {lineOf, reveal, linkPlaces};
})();

// The model holds one run's files and lines, as source_view.c prints them, and gives their figures
// over a span of time.
class SourceModel {
    constructor(source) {
        this.edges = source.edges_ns;
        this.cellCount = this.edges.length - 1;
        this.whole = {from : this.edges[0], to : this.edges.at(-1)};
        this.loop = source.loop_ns && {from : source.loop_ns[0], to : source.loop_ns[1]};
        this.ranksPresent = source.ranks_present;
        this.ranks = source.ranks;
        this.files = new Map();
        for (const file of source.files)
            this.addFile(file);
        this.lines = source.lines.map((line) => this.addLine(line));
    }

    // A file's lines are kept by number. Without its text, it has only those that the trace quotes.
    addFile({path, text, lacks_text}) {
        const file = {path, lacksText : lacks_text, lines : new Map()};
        const texts = text?.replace(/^\ufeff/, "").split(/\r\n|\r|\n/) ?? [];
        if (texts.at(-1) === "")
            texts.pop();
        texts.forEach((text, i) => file.lines.set(i + 1, {file, number : i + 1, text}));
        this.files.set(path, file);
        return file;
    }

    // Makes the line if it is not known yet.
    lineAt(path, number, text) {
        const file = this.files.get(path) ?? this.addFile({path, lacks_text : "not_listed"});
        if (!file.lines.has(number))
            file.lines.set(number, {file, number, text : null});
        const line = file.lines.get(number);
        line.text ??= text || null;
        return line;
    }

    // Returns seconds by cell, which add up to `total_s`.
    readCells(digits, total_s) {
        const cells = new Float64Array(this.cellCount);
        for (let cell = 0; digits && cell < cells.length; cell++)
            cells[cell] = parseInt(digits.substr(2 * cell, 2), 36);
        const scale = total_s / (sum(cells) || 1);
        return cells.map((level) => level * scale);
    }

    addLine(printed) {
        const line = this.lineAt(printed.file, printed.line, printed.source);
        line.facts = printed;
        line.strips = printed.strips.map(
            ([ position, use, time_s,
               digits ]) => { return {position, use, cells : this.readCells(digits, time_s)}; });
        line.causedCells =
            printed.caused_cells && this.readCells(printed.caused_cells, printed.caused_s);
        line.whole = this.figuresOf(line, null);
        return line;
    }

    // Returns the part of each cell that lies within the span. A span of null is the whole run.
    sharesWithin(span) {
        const {from, to} = span ?? this.whole;
        return this.edges.slice(1).map((end, cell) => {
            const start = this.edges[cell];
            if (start >= from && end <= to)
                return 1;
            return Math.max(Math.min(end, to) - Math.max(start, from), 0) / (end - start || 1);
        });
    }

    lengthOf(span) {
        const {from, to} = span ?? this.whole;
        return (to - from) / 1e9;
    }

    // Where no sample saw a line, only its time in the whole run and in the main loop is known.
    knowsTimeOf(line, span) {
        const isLoop = span?.from === this.loop?.from && span?.to === this.loop?.to;
        return !span || isLoop || line.facts.is_placed;
    }

    figuresOf(line, span) {
        const shares = this.sharesWithin(span);
        const within = (cells) => sum(cells.map((time_s, cell) => time_s * shares[cell]));
        const byRank = this.ranks.map(() => 0);
        const byUse = {};
        let mean_s = 0;
        for (const {position, use, cells} of line.strips) {
            const time_s = within(cells);
            byUse[use] = (byUse[use] ?? 0) + time_s * this.ranks[position].share;
            if (use === "spare")
                continue;
            byRank[position] += time_s;
            mean_s += time_s * this.ranks[position].share;
        }
        let caused_s = line.facts.caused_s;
        if (span && caused_s)
            caused_s = line.causedCells ? within(line.causedCells) : null;
        const max_s = largest(byRank);
        const slowestRank = this.ranks[byRank.indexOf(max_s)]?.rank;
        const isEstimate = line.facts.estimated || Boolean(span) || this.isSample();
        return {mean_s, max_s, slowestRank, byRank, byUse, caused_s, isEstimate};
    }

    isSample() { return this.ranks.length < this.ranksPresent; }

    // Whether a line is worth a chart, on some rank or for what it does to the others.
    matters(line) {
        const SMALLEST_SHARE = 0.005;
        if (!line.whole)
            return false;
        const most_s = Math.max(line.whole.max_s, line.whole.byUse.spare ?? 0,
                                (line.whole.caused_s ?? 0) / this.ranksPresent);
        return most_s >= SMALLEST_SHARE * this.lengthOf(null);
    }

    // Merges the strips of several lines into one for each rank and use.
    mergedStrips(lines) {
        const merged = new Map();
        for (const {position, use, cells} of lines.flatMap((line) => line.strips)) {
            const key = `${position} ${use}`;
            if (!merged.has(key))
                merged.set(key, {position, use, cells : new Float64Array(this.cellCount)});
            const total = merged.get(key).cells;
            cells.forEach((time_s, cell) => total[cell] += time_s);
        }
        return [...merged.values() ];
    }
}

// This script finds each line of one run in another run, whose source may have been edited or moved
// in between.

// Returns the second run's file of the same path, or else the only one of the same name.
function matchingFile(file, first, second) {
    const namesakes = [...second.files.values() ].filter(
        (other) => baseName(other.path) === baseName(file.path) && !first.files.has(other.path));
    return second.files.get(file.path) ?? (namesakes.length === 1 ? namesakes[0] : null);
}

// Among the free lines of the same text, this returns the nearest that is in the same function.
// Without a text, only the number can tell.
function matchingLine(line, file) {
    const sameNumber = file.lines.get(line.number);
    if (line.text === null || sameNumber?.text === null)
        return sameNumber?.earlier ? null : sameNumber;
    const OTHER_FUNCTION = 1e6;
    const distance = (other) =>
        Math.abs(other.number - line.number) +
        (other.facts?.function === line.facts.function ? 0 : OTHER_FUNCTION);
    // The trace may hold only the beginning of a long line.
    const quotedOf = (other) => (other.facts?.source ?? other.text)?.trim();
    const alike = [...file.lines.values() ].filter((other) => !other.earlier &&
                                                              quotedOf(other) === quotedOf(line));
    return alike.sort((a, b) => distance(a) - distance(b))[0];
}

// Gives each line of the second run its `earlier` one. A line that has no match is added as
// removed.
function matchLines(first, second) {
    const unmatched = [];
    // Lines that have stayed in their places are matched first, so that no moved line takes theirs.
    for (const line of first.lines) {
        const file = matchingFile(line.file, first, second) ??
                     second.addFile({path : line.file.path, lacks_text : "not_listed"});
        const match = matchingLine(line, file);
        if (match?.number === line.number)
            match.earlier = line;
        else
            unmatched.push({line, file});
    }
    for (const {line, file} of unmatched) {
        const match = matchingLine(line, file);
        if (match) {
            match.earlier = line;
        } else if (first.matters(line)) {
            const number = line.number - 0.5;
            const removed = {file, number, text : line.text, earlier : line};
            // Without the file's text, the line may still be there, and merely take no time.
            Object.assign(
                removed, {label : `(${line.number})`, className : file.lacksText ? "" : "removed"});
            file.lines.set(number, removed);
        }
    }
}

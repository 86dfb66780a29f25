// This script lists the later run's files, with a chart and a time for each of two runs beside the
// lines that matter.

// With a study, the last column is the loss against perfect scaling, and otherwise the change.
function listingsOfRuns(firstRun, secondRun, study) {
    const NOTABLE_SHARE = 0.05;
    const NO_SHARE = 0.0005;
    const first = new SourceModel(firstRun.source);
    const second = new SourceModel(secondRun.source);
    matchLines(first, second);

    const sidesOf = (line) => [{run : firstRun, model : first, own : line.earlier},
                               {run : secondRun, model : second, own : line}];
    const matters = (line) => sidesOf(line).some(({model, own}) => own && model.matters(own));
    const longest_s = (line) => line?.whole?.max_s ?? 0;

    // Null is unknown, as in a run that has no lines at all.
    function changeOf(line) {
        if (!first.lines.length || !second.lines.length)
            return null;
        if (!study)
            return longest_s(line) - longest_s(line.earlier);
        const number = line.label ? line.earlier.number : line.number;
        const isLine = ({user_line}) =>
            user_line?.line === number && baseName(user_line.file) === baseName(line.file.path);
        return study.lines.find(isLine)?.lost_s ?? 0;
    }

    function fill(line, cells, chartWidth) {
        if (!matters(line))
            return;
        sidesOf(line).forEach(({model, own}, side) => {
            const [chart, time] = cells.slice(2 * side);
            if (!own?.facts) {
                time.textContent = model.lines.length ? "\u2013" : "?";
                return;
            }
            time.textContent = (own.whole.isEstimate ? "~" : "") + seconds(own.whole.max_s);
            const canvas = chart.firstChild ?? chart.appendChild(element("canvas"));
            lineChart.drawBeside(canvas, chartWidth, model, own, null);
        });
        const change_s = changeOf(line);
        const cell = cells.at(-1);
        if (change_s === null)
            cell.textContent = "?";
        else
            cell.textContent =
                Math.abs(change_s) < NO_SHARE * secondRun.wall_s ? "0" : signedSeconds(change_s);
        cell.classList.toggle("strong", Math.abs(change_s) > NOTABLE_SHARE * secondRun.wall_s);
    }

    function detailsOf(line) {
        if (!matters(line))
            return null;
        return (place) => {
            place.replaceChildren();
            for (const {run, model, own} of sidesOf(line).filter((side) => side.own?.facts)) {
                place.append(element("h3", "", run.label));
                lineDetails.append(place, model, own, null, []);
            }
        };
    }

    const columnsOf = (run) => [
        [ run.label, "chart narrow", "The line's ranks over the time of that run." ],
        [ "slowest rank", "amount", "The line's own time, on the rank where it is most." ]];
    const columns = [
        ...columnsOf(firstRun), ...columnsOf(secondRun),
        study ? [ "~lost", "amount wide", "Against perfect scaling, on the rank that computes longest." ]
              : [ "~change", "amount wide", "The later time less the earlier." ]
    ];
    const weightOf = (file) =>
        sum([...file.lines.values() ].map((line) => longest_s(line) + longest_s(line.earlier)));
    return [...second.files.values() ]
        .filter((file) => file.lines.size)
        .sort((a, b) => weightOf(b) - weightOf(a))
        .map((file) => new Listing(file, {columns, matters, fill, detailsOf}));
}

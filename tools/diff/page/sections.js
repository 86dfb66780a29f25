// This script lays out each comparison and each scaling study. It comes last, and draws the page.
(() => {
    const MOST_OPEN_FILES = 3;
    const ranksOf = (ranks) => `${count(ranks)} rank${ranks === 1 ? "" : "s"}`;

    function addSection(id, title, ...children) {
        const section = element("section", "", element("h2", "", title), ...children);
        section.id = id;
        find("main").append(section);
        find("#palette").before(Object.assign(element("a", "", title), {href : `#${id}`}));
    }

    function figureOf(className, caption, draw) {
        const canvas = element("canvas", className);
        views.push(() => draw(canvas));
        return element("div", "", canvas, element("p", "remark", caption));
    }

    function addSource(id, view, study) {
        const [first, second] = [ view.runs[0], view.runs.at(-1) ];
        const listings = listingsOfRuns(first, second, study);
        const words = [
            `The lines are those of ${first.path} and ${second.path}.`,
            "Each chart spans its own run. Click a line to see what runs beneath it.",
            "~ marks an estimate, and \u2013 a line that took no notable time.",
            "A number in brackets is that of a line which only the first run has.",
        ];
        addSection(id, `Source: ${first.label} and ${second.label}`,
                   ...listings.map((listing) => listing.element),
                   element("p", "remark", words.join(" ")));
        listings.slice(0, MOST_OPEN_FILES).forEach((listing) => listing.open());
        addEventListener("resize", () => listings.forEach((listing) => listing.update()));
    }

    function addView(view, index) {
        const study = view.scaling?.[0];
        view.runs.forEach((run, i) => run.label =
                              study ? ranksOf(run.ranks) : [ "before", "after" ][i]);
        const figures = [ figureOf(
            "bars",
            "The time of the rank that computes longest, in the run with the median runtime.",
            (canvas) => charts.drawBars(canvas, view.runs)) ];
        let title = `Changes on ${ranksOf(view.runs[0].ranks)}`;
        if (study) {
            title = study.side === "both" ? "Scaling" : `Scaling, ${study.side}`;
            const caption = study.prediction ? "The shaded bar is the prediction's range." : "";
            figures.unshift(
                figureOf("curve", caption, (canvas) => charts.drawScaling(canvas, study)));
        }
        const blocks = element("div", "blocks", ...view.blocks.map((block) => blockOf(block)));
        addSection(`view-${index}`, title, element("div", "columns", ...figures), blocks);
        addSource(`source-${index}`, view, study);
    }

    function addHeader(view) {
        const last = view.runs.at(-1);
        const prediction = data.views.at(-1).scaling?.[0].prediction;
        const command = printable(last.command ?? "mpyprof-diff");
        document.title = `${command} \u2013 mpyprof-diff`;
        find("#command").textContent = shortCommand(command);
        find("#facts").textContent = printable(dotted(view.runs.map((run) => run.path).join(", "),
                                                      data.region && `within ${data.region}`));
        for (const run of [view.runs[0], last])
            find("#figures").append(headlineFigure(seconds(run.wall_s), run.label));
        if (prediction)
            find("#figures")
                .append(headlineFigure(`~${seconds(prediction.wall_s)}`,
                                       `predicted for ${ranksOf(prediction.ranks)}`));
    }

    data.views.forEach(addView);
    addHeader(data.views[0]);
    drawPage();
})();

// The head of the page, whose findings lead to their evidence. It comes last, and draws the rest.
(() => {
    const SECTIONS = {
        timeline : "timeline",
        heat : "heat map",
        flame : "flame graph",
        waits : "waits",
        messages : "messages",
        source : "source"
    };
    const EVIDENCE = {
        pickling : [ "source", "timeline", "messages" ],
        tiny_messages : [ "source", "messages", "timeline" ],
        growing_steps : [ "timeline", "flame" ],
        slow_imports : [ "flame", "timeline" ],
        too_many_threads : [ "heat" ],
    };
    const OF_WAITS = [ "timeline", "heat", "flame", "waits", "source" ];

    const figure = (value, name, ...more) =>
        element("div", "figure", element("b", "", value), name, ...more);
    const efficiency = (share, name) =>
        figure(percent(share), name, gauge(share, share < 0.8 ? MPI : CODE));

    function follow(finding, card, section) {
        const ofImports = finding.kind === "slow_imports";
        chosen.function = ofImports ? data.functions.find((entry) => entry.kind === "import")?.id
                                    : finding.function_id;
        chosen.call = finding.call_id;
        const place = finding.user_line ?? finding;
        chosen.line = `${place.file}:${place.line}`;
        find(".finding.chosen")?.classList.remove("chosen");
        card.classList.add("chosen");
        flame.compare(ofImports ? null : finding.rank);
        timeline.showChosen(finding.rank);
        drawAll();
        const line = section === "source" && find("#source tr.chosen");
        (line || find(`#${section}`)).scrollIntoView({block : line ? "center" : "start"});
    }

    function cardOf(finding, index) {
        const sections = EVIDENCE[finding.kind] ?? OF_WAITS;
        const links = sections.map((section) => Object.assign(element("a", "", SECTIONS[section]),
                                                              {href : `#${section}`}));
        const card =
            element("div", "finding",
                    figure(finding.saving_s === null ? "memory" : `~${seconds(finding.saving_s)}`,
                           "at stake"),
                    element("div", "", element("p", "", finding.evidence),
                            ...data.blocks["finding-lines"][index].map(blockOf),
                            element("p", "advice", finding.advice, ...links)));
        card.tabIndex = 0;
        card.onclick = (event) => {
            event.preventDefault();
            follow(finding, card, sections[links.indexOf(event.target)] ?? sections[0]);
        };
        card.onkeydown = (event) => event.key === "Enter" && event.target === card && card.click();
        return card;
    }

    const plainCard = (className, text) => element("div", className, element("p", "", text));
    const command = printable(data.command ?? "mpyprof");
    document.title = `${command} \u2013 mpyprof`;
    find("#command").textContent = command.replace(/(^|\s)\/\S*\/(?=python|\S*\.py\b)/g, "$1");
    find("#facts").textContent = printable([
        `${count(data.ranks)} rank${data.ranks === 1 ? "" : "s"}${
            data.rank_list ? ` (only ${data.rank_list} counted here)` : ""}`,
        data.python && `Python ${data.python}`,
        data.mpi_library,
        data.job_id && `job ${data.job_id}`,
        data.start_unix_ms &&
            new Date(data.start_unix_ms).toISOString().replace(/T(.....).*/, " $1 UTC"),
    ].filter(Boolean).join(" \u00b7 "));
    find("#figures")
        .append(figure(seconds(data.wall_s), "runtime"),
                efficiency(data.efficiency.parallel, "parallel efficiency"),
                efficiency(data.efficiency.load_balance, "load balance"),
                efficiency(data.efficiency.communication, "communication"));
    for (const phase of data.phases)
        find("#figures")
            .append(figure(seconds(phase.time_s),
                           phase.name + (phase.steps ? `, ${phase.steps} steps` : "")));
    if (!data.complete)
        find("#findings")
            .append(
                plainCard("finding", "This trace is incomplete; the notes at the end say how."));
    if (!data.times_are_real)
        find("#findings")
            .append(plainCard("finding", "This run was emulated, and its times mean nothing."));
    find("#findings").append(...data.findings.map(cardOf));
    if (!data.findings.length)
        find("#findings").append(plainCard("finding calm", "No findings."));

    addEventListener("resize", drawAll);
    drawAll();
    document.body.dataset.drawnMs = Math.round(performance.now());
})();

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
        pickling : [ "timeline", "messages" ],
        tiny_messages : [ "messages", "timeline" ],
        growing_steps : [ "timeline", "flame" ],
        slow_imports : [ "flame", "timeline" ],
        too_many_threads : [ "heat" ],
    };
    const OF_WAITS = [ "timeline", "heat", "flame", "waits" ];

    const figure = headlineFigure;
    const efficiency = (share, name) =>
        figure(percent(share), name, gauge(share, USES.working.colour));

    // Without a line, a finding names its function. A module's body begins at no line that matters.
    function lineOf(finding) {
        const places = [ finding.user_line, finding.blocked_line, finding.wait_line ];
        if (finding.name !== "<module>")
            places.push(finding);
        return places.map(source.lineOf).find(Boolean);
    }

    function follow(finding, card, section) {
        const ofImports = finding.kind === "slow_imports";
        chosen.function = ofImports ? data.functions.find((entry) => entry.kind === "import")?.id
                                    : finding.function_id;
        chosen.call = finding.call_id;
        find(".finding.chosen")?.classList.remove("chosen");
        card.classList.add("chosen");
        selection.set(null);
        flame.compare(ofImports ? null : finding.rank);
        timeline.showChosen(finding.rank);
        drawAll();
        if (section === "source")
            source.reveal(lineOf(finding));
        else
            find(`#${section}`).scrollIntoView();
    }

    function cardOf(finding, index) {
        const sections = [...EVIDENCE[finding.kind] ?? OF_WAITS ];
        if (lineOf(finding))
            sections.unshift("source");
        const links = sections.map((section) => Object.assign(element("a", "", SECTIONS[section]),
                                                              {href : `#${section}`}));
        const words = element("div", "words-of-finding", blockOf(finding.evidence),
                              ...data.blocks["finding-lines"][index].map((block) => blockOf(block)),
                              element("p", "advice", withoutModuleBodies(finding.advice)),
                              element("p", "links", ...links));
        source.linkPlaces(words);
        const atStake = finding.saving_s === null ? "?" : `~${seconds(finding.saving_s)}`;
        const isOfMemory = finding.saving_s === null && finding.kind.includes("memory");
        const card = element("div", "finding", figure(isOfMemory ? "memory" : atStake, "at stake"),
                             words, ...evidence.figuresOf(finding));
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
    find("#command").textContent = shortCommand(command);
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

    drawPage();
})();

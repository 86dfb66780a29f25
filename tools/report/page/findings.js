// This script builds the head of the page, where each finding leads to its evidence and to its
// section of the manual. It runs last, and draws the rest of the page.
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

    // In a paragraph of the manual, every second part between backticks is code.
    function manualBlockOf(block) {
        if (block.code)
            return element("pre", "", block.text);
        const parts = block.text.split("`");
        return element("p", "",
                       ...parts.map((part, i) => i % 2 ? element("code", "", part) : part));
    }

    function manualOf(kind, blocks) {
        const title = element("summary", "", `What ${kind} means, and how to fix it`);
        const manual = element("details", "manual", title, ...blocks.map(manualBlockOf));
        // A click on the rest of the card scrolls to the evidence, which a reader would not want.
        manual.onclick = (event) => event.stopPropagation();
        return manual;
    }

    function headlineOf(kind, saving_s) {
        if (saving_s !== null)
            return figure(`~${seconds(saving_s)}`, "could be saved");
        return figure(kind.includes("memory") ? "memory" : "?", "at stake");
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
        const {saving_s, manual} = data.cards[index];
        const card = element("div", "finding", headlineOf(finding.kind, saving_s), words,
                             ...evidence.figuresOf(finding), manualOf(finding.kind, manual));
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

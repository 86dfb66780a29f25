// This script holds the run's functions and call paths and what the reader has picked out, and
// places the summary's tables.
const functions = new Map(data.functions.map((entry) => [entry.id, entry]));

// What the reader has picked out: a function and an MPI call, by id.
const chosen = {};
const isChosen = (entry) => entry.id === chosen.function || entry.id === chosen.call;
const nameOf = (entry) => (entry.estimated ? "~" : "") + entry.label;

function choose(entry) {
    Object.assign(chosen, {function : isChosen(entry) ? null : entry.id, call : null});
    drawAll();
}

const paths = data.paths.map(([ parent, id, mean_s, calls, calls_estimated ], index) => ({
                                 index,
                                 parent,
                                 function : functions.get(id),
                                 mean_s,
                                 calls,
                                 calls_estimated,
                                 own_s : mean_s,
                                 children : []
                             }));
for (const path of paths) {
    path.parent = paths[path.parent];
    path.depth = path.parent ? path.parent.depth + 1 : 0;
    path.parent?.children.push(path);
    if (path.parent)
        path.parent.own_s -= path.mean_s;
}

// A function has the hue of its use of time. Shades tell the longest functions apart.
const byOwnTime = (() => {
    const own = new Map();
    for (const path of paths)
        own.set(path.function, (own.get(path.function) ?? 0) + path.own_s);
    for (const entry of functions.values()) {
        entry.label = withoutModuleBodies(entry.label);
        entry.colour = USES[entry.use].colour;
    }
    const sorted = [...own.keys() ].sort((a, b) => own.get(b) - own.get(a));
    const counts = {};
    for (const entry of sorted) {
        counts[entry.use] ??= 0;
        if (entry.starts_up)
            entry.colour = tint(USES[entry.use].colour, 0.4);
        else
            entry.colour = shade(entry.use, counts[entry.use]++);
    }
    return sorted.filter((entry) => entry.use !== "spare");
})();

// A function that makes the main thread wait leaves another thread idle.
function colourOnThread(entry, isMain) {
    if (isMain || entry.use_elsewhere === entry.use)
        return entry.colour;
    return USES[entry.use_elsewhere].colour;
}

// The span of time that the reader has selected, in ns. The listeners hear of each change.
const selection = {
    whole : {from : data.source.edges_ns[0], to : data.source.edges_ns.at(-1)},
    span : null,
    listeners : [],

    set(span) {
        const isWhole = !span || (span.from <= this.whole.from && span.to >= this.whole.to);
        this.span = isWhole ? null : {from : span.from, to : span.to};
        this.listeners.forEach((listener) => listener());
    }
};

for (const place of document.querySelectorAll("[data-blocks]")) {
    const blocks = place.dataset.blocks.split(" ").flatMap((key) => data.blocks[key]);
    const barColour = place.dataset.blocks === "waits" ? USES.waiting.colour : SOFT;
    place.append(...blocks.map((block) => blockOf(block, barColour)));
    (place.closest(".optional") ?? place).hidden = !blocks.length;
}

// This script defines the colours. Each use of time has one hue in every view, and nothing else has
// those hues.
const INK = "#1c2433";
const SOFT = "#667085";
const SLATE = "#4a5468";
const RULE = "#e3e7ee";
const MARK = "#ece9fb";

// No two hues differ in redness alone, so readers who confuse red and green can tell them apart.
const USES = {
    working : {colour : "#0b6fb8", name : "working", meaning : "computing"},
    waiting : {
        colour : "#f0a21b",
        name : "waiting",
        meaning : "in communication, waiting for the GIL, or blocked"
    },
    idle : {colour : "#adb2bb", name : "idle", meaning : "asleep, or with nothing to do"},
    files : {colour : "#117733", name : "I/O", meaning : "in calls on files"},
    gpu : {colour : "#7a1f4f", name : "GPU", meaning : "on a GPU, or waiting for it"},
    spare : {colour : "#adb2bb", name : "idle on other threads"},
};

const channelsOf = (colour) => [1, 3, 5].map((at) => parseInt(colour.substr(at, 2), 16));

// A tint goes from nearly white at a strength of 0 to the colour itself at 1. Colours are given as
// #rrggbb.
function tint(colour, strength) {
    const channels = channelsOf(colour).map((full) => Math.round(246 + (full - 246) * strength));
    return "#" + channels.map((channel) => channel.toString(16).padStart(2, "0")).join("");
}

// Returns the shade for the use's function with this number. The longest has the full colour.
function shade(use, number) {
    const STRENGTHS = [ 0.7, 0.85, 0.58 ];
    return tint(USES[use].colour, number ? STRENGTHS[(number - 1) % STRENGTHS.length] : 1);
}

function inkOn(colour) {
    const [red, green, blue] = channelsOf(colour);
    return 0.3 * red + 0.59 * green + 0.11 * blue < 140 ? "#fff" : INK;
}

function legendEntry(colour, text) {
    const swatch = element("i");
    swatch.style.background = colour;
    return element("span", "", swatch, text);
}

for (const use of Object.values(USES).filter((use) => use.meaning))
    find("#palette").appendChild(legendEntry(use.colour, use.name)).title = use.meaning;

// The data, and what every view needs. Names reach the page as text nodes or canvas text only.
"use strict";

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);
const functions = new Map(data.functions.map((entry) => [entry.id, entry]));

const INK = "#1c2433", SOFT = "#667085", RULE = "#e3e7ee", CODE = "#2f6fde", MPI = "#e5533d";
const IDLE = "#eef0f4";

// What the reader has picked out: a function and an MPI call by id, and a line of source.
const chosen = {};
// Functions that draw a view anew.
const views = [];
const drawAll = () => views.forEach((draw) => draw());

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

// Warm colours are MPI and cool ones the program. The longest functions get the strongest.
const byOwnTime = (() => {
    const cool = [ "#2f6fde", "#2bb3a3", "#8466d6", "#62b4ec", "#5cae5a", "#27508f", "#b49af0" ];
    const warm = [ MPI, "#f59e42", "#b8324f", "#f28b82", "#c9772b" ];
    const own = new Map();
    for (const path of paths)
        own.set(path.function, (own.get(path.function) ?? 0) + path.own_s);
    const sorted = [...own.keys() ].sort((a, b) => own.get(b) - own.get(a));
    for (const entry of sorted) {
        if (entry.idle) {
            entry.colour = IDLE;
            continue;
        }
        entry.colour = entry.starts_up ? (entry.communicates ? "#d9c3bd" : "#c4cad6")
                       : entry.communicates
                           ? warm.shift() ?? "#eba79b"
                           : cool.shift() ?? `hsl(${185 + entry.id * 37 % 70} 42% 72%)`;
    }
    return sorted.filter((entry) => !entry.idle);
})();

const nameOf = (entry) => (entry.estimated ? "~" : "") + entry.label;
const isChosen = (entry) => entry.id === chosen.function || entry.id === chosen.call;
const baseName = (file) => file.slice(file.lastIndexOf("/") + 1);
const placeOf = (row) => row.file ? `${baseName(row.file)}:${row.line}` : "";
const largest = (values) => values.reduce((most, value) => Math.max(most, value ?? 0), 0);

function printable(text) {
    const hex = (character) => character.charCodeAt(0).toString(16).padStart(2, "0");
    return text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f]/g, (character) => `\\x${hex(character)}`)
        .replace(/[\u202a-\u202e\u2066-\u2069]/g, (character) => `\\u${hex(character)}`);
}

function scaled(value, units) {
    if (value === null || value === undefined)
        return "?";
    let unit = 0;
    for (; value >= 999.5 && unit + 1 < units.length; unit++)
        value /= 1000;
    return value.toFixed(value >= 99.95 || !unit ? 0 : value >= 9.995 ? 1 : 2) + units[unit];
}

const seconds = (s) => s === 0 ? "0" : scaled(s && s * 1e9, [ " ns", " us", " ms", " s" ]);
const bytes = (value) => scaled(value, [ " B", " kB", " MB", " GB", " TB", " PB" ]);
const count = (value) => value === null ? "?" : value.toLocaleString("en");
const percent = (share) => share === null ? "?" : `${(100 * share).toFixed(1)}%`;

function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className)
        made.className = className;
    made.append(...children.map((child) => child instanceof Node ? child : printable(`${child}`)));
    return made;
}

function gauge(share, colour) {
    const fill = element("div");
    Object.assign(fill.style, {width : `${100 * (share || 0)}%`, background : colour});
    return element("div", "gauge", fill);
}

// Columns are [heading, class].
function table(columns, rows) {
    const line = (tag, cells) =>
        element("tr", "", ...cells.map((cell, i) => element(tag, columns[i][1], cell)));
    return element("table", "", line("th", columns.map(([ heading ]) => heading)),
                   ...rows.map((cells) => line("td", cells)));
}

// A block of the summary is a sentence, or a table whose cells are words or the shares of bars.
function blockOf(block) {
    if (typeof block === "string")
        return element("p", "", block);
    const cellOf = (cell) => typeof cell === "string" ? cell : gauge(cell, MPI);
    return element("div", "table", table(block.columns, block.rows.map((row) => row.map(cellOf))));
}

for (const place of document.querySelectorAll("[data-blocks]")) {
    const blocks = place.dataset.blocks.split(" ").flatMap((key) => data.blocks[key]);
    place.append(...blocks.map(blockOf));
    (place.closest(".optional") ?? place).hidden = !blocks.length;
}

function remark(section, ...sentences) {
    find(`#${section} .remark`).textContent = sentences.filter(Boolean).join(" ");
}

// Clears a canvas, and returns a pen that draws in the page's pixels.
function penFor(canvas, height) {
    const width = canvas.clientWidth, density = window.devicePixelRatio;
    canvas.style.height = `${height}px`;
    Object.assign(canvas, {width : width * density, height : height * density});
    const pen = Object.assign(canvas.getContext("2d"), {width, textBaseline : "middle"});
    pen.font = "12px system-ui, sans-serif";
    pen.scale(density, density);
    return pen;
}

function box(pen, x, y, width, height, colour) {
    pen.fillStyle = colour;
    pen.fillRect(x, y, width, height);
}

function write(pen, text, x, y, colour, align = "left", room = Infinity) {
    if (room < 22)
        return;
    for (let width; text.length > 2 && (width = pen.measureText(text).width) > room;)
        text = text.slice(0, Math.min(text.length - 2, text.length * room / width)) + "\u2026";
    Object.assign(pen, {fillStyle : colour, textAlign : align}).fillText(text, x, y);
}

function stroke(pen, colour, width, points) {
    Object.assign(pen, {strokeStyle : colour, lineWidth : width}).beginPath();
    points.forEach(([ x, y ]) => pen.lineTo(x, y));
    pen.stroke();
}

// From nearly white, through a colour given as #rrggbb.
function tint(colour, strength) {
    const channel = (i) => Math.round(246 + (parseInt(colour.substr(i, 2), 16) - 246) * strength);
    return `rgb(${channel(1)} ${channel(3)} ${channel(5)})`;
}

function inkOn(colour) {
    const brightness = (i, weight) => parseInt(colour.substr(i, 2), 16) * weight;
    return brightness(1, 0.3) + brightness(3, 0.59) + brightness(5, 0.11) < 150 ? "#fff" : INK;
}

// `describe` takes a point of the canvas, and gives lines of text or nothing.
function addTips(canvas, describe) {
    const tip = find("#tip");
    canvas.addEventListener("mousemove", (event) => {
        const lines = describe(event.offsetX, event.offsetY);
        tip.hidden = !lines;
        tip.textContent = printable(lines?.filter(Boolean).join("\n") ?? "");
        tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
        tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
    });
    canvas.addEventListener("mouseleave", () => tip.hidden = true);
}

function choose(entry) {
    Object.assign(chosen, {function : isChosen(entry) ? null : entry.id, call : null, line : null});
    drawAll();
}

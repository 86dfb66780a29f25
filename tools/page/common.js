// This script holds the data, and what every view of a page needs. Names reach the page only as
// text nodes or canvas text.
"use strict";

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);

// Each of these functions draws a view anew.
const views = [];
const drawAll = () => views.forEach((draw) => draw());

const baseName = (file) => file.slice(file.lastIndexOf("/") + 1);
const shortCommand = (command) => command.replace(/(^|\s)\/\S*\/(?=python|\S*\.py\b)/g, "$1");
const largest = (values) => values.reduce((most, value) => Math.max(most, value ?? 0), 0);

const sum = (values) => values.reduce((total, value) => total + value, 0);
const signedSeconds = (s) => (s < 0 ? "\u2212" : "+") + seconds(Math.abs(s));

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
    let decimals = 2;
    if (value >= 99.95 || !unit)
        decimals = 0;
    else if (value >= 9.995)
        decimals = 1;
    return value.toFixed(decimals) + units[unit];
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

// Python defines a module's body at line 1, which says nothing of where its time goes.
const withoutModuleBodies = (text) =>
    text.replace(/<module> \((.+?):\d+\)/g, "top level of $1").replace(/<module> > /g, "");

// A block of a sheet is a sentence, or a table whose cells are words or the shares of bars.
function blockOf(block, barColour = SOFT) {
    if (typeof block === "string")
        return element("p", "", withoutModuleBodies(block));
    const cellOf = (cell) =>
        typeof cell === "string" ? withoutModuleBodies(cell) : gauge(cell, barColour);
    return element("div", "table", table(block.columns, block.rows.map((row) => row.map(cellOf))));
}

function headlineFigure(value, name, ...more) {
    return element("div", "figure", element("b", "", value), name, ...more);
}

function remark(section, ...sentences) {
    find(`#${section} .remark`).textContent = sentences.filter(Boolean).join(" ");
}

// Clears a canvas, and returns a pen that draws in the page's pixels.
function penFor(canvas, height, width = canvas.clientWidth) {
    const density = window.devicePixelRatio;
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

// Joins the parts that are not empty.
const dotted = (...parts) => parts.filter(Boolean).join(" \u00b7 ");

// Within a frame that has no address of its own, the browser would leave the page for such a link.
document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (link && !event.defaultPrevented) {
        event.preventDefault();
        document.getElementById(link.getAttribute("href").slice(1))?.scrollIntoView();
    }
});

function drawPage() {
    addEventListener("resize", drawAll);
    drawAll();
    document.body.dataset.drawnMs = Math.round(performance.now());
}

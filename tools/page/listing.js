// A listing shows a file's highlighted lines, with columns of figures before them. Rows are made as
// they are shown.
class Listing {
    static LONGEST_UNFOLDED = 120;
    static CONTEXT_LINES = 4;
    static WHY_NO_TEXT = {
        not_as_run : "It has changed since the run or cannot be read",
        too_large: "The page has no room for all of it",
        no_file: "It is not a Python file with a known path",
        not_listed: "",
    };

    // `view` has these members:
    // - columns: a heading, a class and an explanation for each column before the line's number.
    // - matters(line): whether the line stays in view when a long file is folded.
    // - fill(line, cells, chartWidth): writes the line's charts and figures into its cells.
    // - detailsOf(line): a function that fills the element beneath the opened line, or null.
    constructor(file, view, note) {
        this.file = file;
        this.view = view;
        this.lines = [...file.lines.values() ].sort((a, b) => a.number - b.number);
        this.rows = new Map();
        this.opened = new Map();
        const why = Listing.WHY_NO_TEXT[file.lacksText];
        const lack = why && `${why}, so these are only the lines that the trace holds.`;
        const folder = file.path.slice(0, -baseName(file.path).length);
        const title = element("summary", "", element("b", "", baseName(file.path)),
                              dotted(note, folder, lack));
        this.element = element("details", "file", title);
        this.element.ontoggle = () => this.element.open && this.open();
    }

    open() {
        this.element.open = true;
        if (!this.table)
            this.build();
        this.update();
    }

    build() {
        this.tokens = python.split(this.lines.map((line) => line.text ?? ""), !this.file.lacksText);
        const headings = this.view.columns.map(([ heading, className, title ]) => Object.assign(
                                                   element("th", className, heading), {title}));
        const head = element("tr", "", ...headings, element("th", "line", "line"), element("th"));
        this.table = element("table", "listing", head);
        const inView = this.linesInView();
        for (let first = 0; first < this.lines.length;) {
            let end = first;
            while (end < this.lines.length && !inView[end])
                end++;
            if (end - first > Listing.CONTEXT_LINES) {
                this.table.append(this.foldOf(first, end));
                first = end;
                continue;
            }
            this.table.append(this.rowOf(first++));
        }
        this.element.append(this.table);
    }

    linesInView() {
        const showsAll = this.file.lacksText || this.lines.length <= Listing.LONGEST_UNFOLDED;
        const inView = this.lines.map(() => Boolean(showsAll));
        this.lines.forEach((line, i) => {
            const first = Math.max(i - Listing.CONTEXT_LINES, 0);
            if (this.view.matters(line))
                inView.fill(true, first, i + Listing.CONTEXT_LINES + 1);
        });
        return inView;
    }

    wideRow(className, ...children) {
        const cell = element("td", "", ...children);
        cell.colSpan = this.view.columns.length + 2;
        return element("tr", className, cell);
    }

    foldOf(first, end) {
        const button = element("button", "", `show ${count(end - first)} more lines`);
        const fold = this.wideRow("gap", button);
        fold.holds = (line) => this.lines.slice(first, end).includes(line);
        button.onclick = () => {
            for (let i = first; i < end; i++)
                fold.before(this.rowOf(i));
            fold.remove();
            this.update();
        };
        return fold;
    }

    rowOf(index) {
        const line = this.lines[index];
        const tokens =
            this.tokens[index].map(({text, kind}) => kind ? element("span", kind, text) : text);
        const text = element("td", "text", ...tokens);
        if (line.text === null)
            text.append(element("span", "comment", "(its text is not known)"));
        const cells = this.view.columns.map(([, className ]) => element("td", className));
        const number = element("td", "line", line.label ?? line.number);
        const row = element("tr", line.className, ...cells, number, text);
        row.classList.toggle("matters", this.view.matters(line));
        row.classList.toggle("apart", line.number > this.lines[index - 1]?.number + 1);
        if (this.view.detailsOf(line)) {
            row.tabIndex = 0;
            row.onclick = () => getSelection().isCollapsed && this.toggle(line);
            row.onkeydown = (event) => event.key === "Enter" && this.toggle(line);
        }
        this.rows.set(line, {row, cells});
        return row;
    }

    toggle(line) {
        const {row} = this.rows.get(line);
        const wasOpen = this.opened.has(line);
        row.setAttribute("aria-expanded", !wasOpen);
        if (wasOpen) {
            this.opened.get(line).remove();
            this.opened.delete(line);
            return;
        }
        const details = this.wideRow("details");
        row.after(details);
        this.opened.set(line, details);
        this.view.detailsOf(line)(details.firstChild);
    }

    update() {
        if (!this.table || !this.element.open)
            return;
        this.view.columns.forEach(([ heading ], i) => this.table.rows[0].cells[i].textContent =
                                      heading);
        const PADDING = 12;
        // A canvas that asked for its own width would have the page laid out again for each line.
        const chartWidth = Math.max(this.table.rows[0].cells[0].clientWidth - PADDING, 1);
        for (const [line, {cells}] of this.rows)
            this.view.fill(line, cells, chartWidth);
        for (const [line, details] of this.opened)
            this.view.detailsOf(line)(details.firstChild);
    }

    // Unfolds the line, marks it and scrolls to it.
    reveal(line) {
        this.open();
        [...this.table.children].find((row) => row.holds?.(line))?.querySelector("button").click();
        find(".listing tr.chosen")?.classList.remove("chosen");
        const {row} = this.rows.get(line);
        row.classList.add("chosen");
        row.scrollIntoView({block : "center"});
    }
}

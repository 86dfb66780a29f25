// This script splits Python source into tokens for highlighting. Their texts add up to the source.
const python = (() => {
    const KEYWORDS = new Set(
        ("and as assert async await break class continue def del elif else except finally for " +
         "from global if import in is lambda nonlocal not or pass raise return try while with yield")
            .split(" "));
    const CONSTANTS = new Set([ "True", "False", "None" ]);
    const COMMENT = /#.*/;
    const OPENING_QUOTE = /(?:\b[rRbBuUfFtT]{1,2})?("""|'''|"|')/;
    const NUMBER = /\d(?:[eE][-+]\d|[\w.])*/;
    const NAME = /[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*/;
    const TOKEN = [ COMMENT, OPENING_QUOTE, NUMBER, NAME ].map((part) => part.source).join("|");

    // Returns the position after the closing quote, or -1 if the string goes on past this line.
    function endOfString(text, from, quote) {
        for (let at = from; at < text.length; at++) {
            if (text[at] === "\\")
                at++;
            else if (text.startsWith(quote, at))
                return at + quote.length;
        }
        return -1;
    }

    function kindOf(word, previousWord) {
        if (word[0] === "#")
            return "comment";
        if (KEYWORDS.has(word))
            return "keyword";
        if (CONSTANTS.has(word) || /^\d/.test(word))
            return "literal";
        return previousWord === "def" || previousWord === "class" ? "definition" : "";
    }

    // `openQuote` is the quote of a string that began on an earlier line. Returns the quote that is
    // open for the next line.
    function splitLine(text, openQuote, tokens) {
        const pattern = new RegExp(TOKEN, "g");
        let done = 0;
        let previousWord = "";
        const take = (end, kind) => {
            if (end > done)
                tokens.push({text : text.slice(done, end), kind});
            done = end;
        };
        const takeString = (from, quote) => {
            const end = endOfString(text, from, quote);
            take(end < 0 ? text.length : end, "string");
            const goesOn = end < 0 && (quote.length === 3 || text.endsWith("\\"));
            return goesOn ? quote : null;
        };
        let quote = openQuote && takeString(0, openQuote);
        while (done < text.length) {
            pattern.lastIndex = done;
            const match = pattern.exec(text);
            take(match ? match.index : text.length, "");
            if (match?.[1])
                quote = takeString(pattern.lastIndex, match[1]);
            else if (match)
                take(pattern.lastIndex, kindOf(match[0], previousWord));
            previousWord = match?.[0];
        }
        return quote;
    }

    // Returns a list of tokens for each line. Lines that do not follow each other are split one by
    // one.
    function split(lines, areConsecutive) {
        let quote = null;
        return lines.map((text) => {
            const tokens = [];
            quote = splitLine(text, areConsecutive ? quote : null, tokens);
            return tokens;
        });
    }

    return {split};
})();

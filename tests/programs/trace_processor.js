// This script runs Perfetto's trace processor, which is built for a browser's worker, as a filter.
// Its requests come on standard input and its replies go to standard output.
// Usage: node trace_processor.js FOLDER_OF_THE_PERFETTO_UI
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const read = (name) => fs.readFileSync(path.join(process.argv[2], path.basename(name)));

class XMLHttpRequest {
    open(method, url) { this.response = read(url); }
    send() {}
}

const worker = {
    console : new console.Console(process.stderr),
    location : {href : "file:///engine_bundle.js"},
    WorkerGlobalScope : class {},
    XMLHttpRequest,
    Uint8Array,
    TextDecoder,
    URL,
    performance,
    setTimeout,
    crypto : require("crypto").webcrypto,
};
worker.self = worker;
vm.runInNewContext(read("engine_bundle.js").toString(), worker);

const port = {
    postMessage : (reply) => process.stdout.write(reply)
};
worker.onmessage({data : port});
setTimeout(() => port.onmessage({data : fs.readFileSync(0)}));

// Runs Perfetto's trace processor, which is built for a web worker, in Node.js. It hands the engine in
// the given folder the requests on standard input, and writes its replies to standard output.
"use strict";
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const folder = process.argv[2];
const replies = [];
const port = { postMessage: (bytes) => replies.push(bytes) };
const worker = {
  Uint8Array,
  crypto,
  performance,
  setTimeout,
  console: new console.Console(process.stderr),
  location: { href: "" },
  importScripts() {},
  XMLHttpRequest: class {
    open(_, name) {
      this.response = fs.readFileSync(path.join(folder, name));
    }

    send() {}
  },
};
worker.self = worker;
vm.runInNewContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);
worker.onmessage({ data: port });

// Once there is nothing left to do, the engine has started.
process.once("beforeExit", () => {
  port.onmessage({ data: fs.readFileSync(0) });
  process.stdout.write(Buffer.concat(replies));
});

const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  { files: ["tools/page/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["tests/process/*.js"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
];

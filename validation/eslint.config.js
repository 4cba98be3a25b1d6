const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  { files: ["validation/**/*.js"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["cli/**/*.js"], languageOptions: { sourceType: "module", globals: globals.browser } },
];

import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

import { longhand } from "../hack/typescript/longhand.js";

const globals = [
  "Buffer",
  "URL",
  "URLSearchParams",
  "console",
  "document",
  "fetch",
  "performance",
  "process",
  "window",
];

export default defineConfig(
  { ignores: ["src/gen"] },
  js.configs.recommended,
  { files: ["**/*.js"], languageOptions: { globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) } },
  {
    files: ["**/*.ts", "**/*.tsx"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  longhand,
);

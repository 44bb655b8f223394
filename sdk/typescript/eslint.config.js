import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

import { longhand } from "../../hack/typescript/longhand.js";

const globals = ["AbortController", "AbortSignal", "Buffer", "URL", "console", "process"];

export default defineConfig(
  { ignores: ["dist", "src/gen"] },
  js.configs.recommended,
  { files: ["**/*.js"], languageOptions: { globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) } },
  {
    files: ["**/*.ts", "**/*.tsx"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "@typescript-eslint/no-unused-vars": ["error", { varsIgnorePattern: "^_$" }] },
  },
  longhand,
);

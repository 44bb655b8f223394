import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const globals = ["AbortController", "AbortSignal", "Buffer", "URL", "console", "process"];

export default defineConfig(
  { ignores: ["dist", "src/gen"] },
  js.configs.recommended,
  { files: ["**/*.js"], languageOptions: { globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) } },
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
);

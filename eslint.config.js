import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import typescript from "typescript-eslint";

// tsc finds undefined names, and knows those of the browser.
export default defineConfig(globalIgnores(["**/target"]), js.configs.recommended, typescript.configs.recommended, { rules: { "no-undef": "off" } });

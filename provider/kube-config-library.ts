// The build replaces this module's output with a bundle: see bundle.mjs.
export { KubeConfig } from "@kubernetes/client-node/dist/config.js";

// Both entry points of the package load this, so that a program which uses both has one registry.
export * from "../components";
export { declareStack } from "./index";

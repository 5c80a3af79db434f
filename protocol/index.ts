// All that the program and the provider know of each other. They are two processes, and Pulumi's engine is between them.
export * from "./context";
export * from "./json";
export * from "./resources";
export type { Connection, Deletion, Host } from "./stored";
export * from "./stub";

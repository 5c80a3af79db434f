/** How far a machine has come, in the words that progress lines, errors and the docs use. */
export type Phase =
  "checking" | "powering on" | "waiting for the installer" | "installing" | "rebooting" | "waiting for the OS";

import { CloudImageArgs } from "./args.generated";

export const templates = {
  /** The arguments of a Template that verifies and writes a cloud image, and seeds cloud-init for each machine. */
  cloudImage: (args: CloudImageArgs): { cloudImage: CloudImageArgs } => ({ cloudImage: args }),
};

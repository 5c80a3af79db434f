import * as z from "zod";
import { clusterSchema, osFields } from "../cluster/schema";
import { classificationSchema } from "../inspection/classification";
import { inventorySchema } from "../inventory/inventory";
import { machineFields } from "../machine/machine";
import { hostSchema } from "../settings/host";
import { inventoryReference, poolSchema, runFields, selectionFields, workflowSchema } from "../settings/rollout-spec";
import { common, onDisk, onPartition } from "../template/actions";
import { cloudImageSchema } from "../template/cloud-image";
import { templateSchema } from "../template/template";
import { upgradeSchema } from "../upgrade/release";

const hardware = { name: templateSchema.shape.name, ...machineFields.shape };

/**
 * The public argument types, by name; any schema inside them that has a `title` is one too. The fields added here are
 * those that a constructor takes out, or hands to a child, before its own schema checks the rest.
 */
export const publicTypes: Record<string, z.ZodType> = {
  HardwareArgs: z.object(hardware),
  InventoryArgs: inventorySchema,
  TemplateArgs: templateSchema,
  WorkflowArgs: workflowSchema,
  MachinePoolArgs: poolSchema,
  TinkerbellUpgradeArgs: upgradeSchema,
  BareMetalHostArgs: hostSchema.omit({ hardware: true, template: true }).extend({
    ...hardware,
    registry: clusterSchema.shape.registry,
    image: cloudImageSchema
      .optional()
      .describe(
        "A new `url` reinstalls, unless only its query or login differs. Removing it deprovisions. @default none",
      ),
  }),
  HardwareClassificationArgs: z
    .object({ ...classificationSchema.shape, inventory: inventoryReference })
    .meta({ summary: "Give one of `hardwareCharacteristics` and `file`." }),
  ClusterArgs: clusterSchema.extend({
    installConfig: z.string().optional().meta({
      plain: true,
      description: "The path of an OpenShift install-config.yaml. The other arguments override it. @default none",
    }),
  }),

  // Parts that several of the above share.
  RunArgs: runFields,
  SelectionArgs: selectionFields,
  FlatcarArgs: z.object(osFields),
  ActionArgs: z.object(common),
  DiskArgs: z.object(onDisk),
  PartitionArgs: z.object(onPartition),
  MachineData: z.object(machineFields.shape).meta({ data: true, summary: "A machine's arguments, as plain values." }),
};

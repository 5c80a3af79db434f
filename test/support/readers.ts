import { readText } from "../../components/internal/files";
import * as installConfig from "../../model/cluster/install-config";
import * as classification from "../../model/inspection/classification";
import * as installConfigFile from "../../model/inventory/importers/install-config";
import * as inventory from "../../model/inventory/inventory";
import * as template from "../../model/template/template";

/** The readers of model/, on real files. */
export const clusterArgsFrom = installConfig.clusterArgsFrom.bind(null, readText);
export const compileProfile = classification.compileProfile.bind(null, readText);
export const assembleInventory = inventory.assembleInventory.bind(null, readText);
export const readInventory = inventory.readInventory.bind(null, readText);
export const readInstallConfig = installConfigFile.readInstallConfig.bind(null, readText);
export const compileTemplate = template.compileTemplate.bind(null, readText);

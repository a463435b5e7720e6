/** The settings that `spine sync` inlines in a plugin, replacing the import of this module. */
declare const settings: {
  /** Whether this is the user-level plugin, which does nothing if `spine` is not installed. */
  user: boolean;
  /** The hook command for each stage that an active policy needs. `timeout` is in milliseconds. */
  calls: Record<string, { command: string; timeout: number } | undefined>;
  /** The directories to search for `spine`, before and after `PATH`. `~` is the home directory. */
  pathPrefix: string;
  pathSuffixes: string[];
  disableVariable: string;
  /** The denial for when `spine` is not installed, or null to warn instead. */
  notInstalledDenial: string | null;
  notInstalledWarning: string;
  crashMessage: string;
};
export default settings;

// What Redis has spent so far, from `INFO all`.
import type { Info } from '../testbed';

export interface Usage {
  cpuUs: number;
  scriptUs: number;
  scripts: number;
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** Adds up the servers. A script's time includes the commands that it calls. */
export function usageIn(infos: Info[]): Usage {
  const scriptStats = infos.flatMap((info) => [info.cmdstat_eval ?? '', info.cmdstat_evalsha ?? '']);
  const total = (field: RegExp): number => sum(scriptStats.map((text) => Number(field.exec(text)?.[1] ?? 0)));
  return {
    cpuUs: 1e6 * sum(infos.map((info) => Number(info.used_cpu_sys) + Number(info.used_cpu_user))),
    scriptUs: total(/\busec=(\d+)/),
    scripts: total(/^calls=(\d+)/),
  };
}

export const usageBetween = (start: Usage, end: Usage): Usage => ({
  cpuUs: end.cpuUs - start.cpuUs,
  scriptUs: end.scriptUs - start.scriptUs,
  scripts: end.scripts - start.scripts,
});

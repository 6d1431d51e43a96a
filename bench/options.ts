// The command line.
import { InvalidArgumentError, Option, program } from 'commander';
import type { Workload } from './workload';

/** The names that a suite offers to `--workload` and `--contender`. */
export interface Choices {
  workloads: string[];
  contenders: string[];
}

export interface Options {
  suiteNames: string[];
  rounds: number;
  java: boolean;
  javaWarmupMs: number;
  write: boolean;
  cpuProf: boolean;
  /** The chosen ones among the keys of a table. */
  workloads<Name extends string>(table: Record<Name, unknown>): Name[];
  contenders<Name extends string>(table: Record<Name, unknown>): Name[];
  /** The workload, with the times that were asked for. */
  timed(workload: Workload): Workload;
  /** The name of a run's CPU profile, if profiles were asked for. */
  profile(workload: string, id: string | number, round: number): string | undefined;
}

interface Flags {
  suite?: string[];
  workload?: string[];
  contender?: string[];
  rounds: number;
  seconds?: number;
  warmup?: number;
  javaWarmup: number;
  java: boolean;
  cpuProf?: boolean;
  write?: boolean;
}

const numberWhere =
  (isValid: (value: number) => boolean, expected: string) =>
  (text: string): number => {
    if (!isValid(Number(text))) throw new InvalidArgumentError(`Expected ${expected}.`);
    return Number(text);
  };
const count = numberWhere((n) => Number.isInteger(n) && n > 0, 'a whole number above 0');
const seconds = numberWhere((n) => n >= 0.01 && n <= 600, 'a number from 0.01 to 600');

const among = <Name extends string>(names: Name[], chosen?: string[]): Name[] =>
  names.filter((name) => !chosen || chosen.includes(name));
const keysOf = <Name extends string>(table: Record<Name, unknown>): Name[] => Object.keys(table) as Name[];

export function parseOptions(suites: Record<string, Choices>): Options {
  const namesOf = (part: keyof Choices): string[] => [
    ...new Set(Object.values(suites).flatMap((suite) => suite[part])),
  ];
  const flags = program
    .name('npm run bench --')
    .addOption(new Option('-s, --suite <names...>', 'suites to run').choices(Object.keys(suites)))
    .addOption(new Option('-w, --workload <names...>', 'workloads to run').choices(namesOf('workloads')))
    .addOption(
      new Option('-c, --contender <names...>', 'libraries or features').choices(namesOf('contenders')),
    )
    .option('-r, --rounds <count>', 'rounds to take the medians of', count, 3)
    .option('-t, --seconds <seconds>', 'measured time of each run in peers and width', seconds)
    .option('--warmup <seconds>', 'warm-up before each of those runs', seconds)
    .option('--java-warmup <seconds>', "warm-up of each Java contender's processes", seconds, 30)
    .option('--no-java', 'leave out Java Redisson')
    .option('--cpu-prof', "write CPU profiles of redis-baton's processes")
    .addOption(
      new Option('--write', 'put the results of whole suites into docs/').conflicts([
        'workload',
        'contender',
        'cpuProf',
      ]),
    )
    .addHelpText('after', '\nExample:\n  npm run bench -- -w contended -c getLock released-getLock -r 1')
    .parse()
    .opts<Flags>();

  const suiteNames = among(Object.keys(suites), flags.suite).filter((name) => {
    const { workloads, contenders } = suites[name]!;
    return (
      among(workloads, flags.workload).length > 0 &&
      (!flags.contender || among(contenders, flags.contender).length > 0)
    );
  });
  if (suiteNames.length === 0) program.error('error: no suite has both those workloads and those contenders');

  return {
    suiteNames,
    rounds: flags.rounds,
    java: flags.java,
    javaWarmupMs: flags.javaWarmup * 1000,
    write: flags.write ?? false,
    cpuProf: flags.cpuProf ?? false,
    workloads: (table) => among(keysOf(table), flags.workload),
    contenders: (table) => among(keysOf(table), flags.contender),
    timed: (workload) => ({
      ...workload,
      warmupMs: flags.warmup ? flags.warmup * 1000 : workload.warmupMs,
      ms: flags.seconds ? flags.seconds * 1000 : workload.ms,
    }),
    profile: (workload, id, round) => (flags.cpuProf ? `${workload}.${id}.round${round}` : undefined),
  };
}

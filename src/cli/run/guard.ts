// A process of its own, for when `run` is killed outright or stopped: nobody renews the lock then, so the command must end.
// Its argument is the command's mark. Each line of its input has the command's pid and its deadline. The input closes when `run` dies.
import { createInterface } from 'node:readline';
import { machineNow } from './deadline';
import { Family } from './family';

let leader = NaN;
let timer: NodeJS.Timeout | undefined;

function kill(): void {
  clearTimeout(timer);
  void new Family(leader, process.argv[2]!).end(0, 'SIGKILL');
}

createInterface(process.stdin)
  .on('line', (line) => {
    const [pid, deadline] = line.split(' ').map(Number);
    leader = pid!;
    clearTimeout(timer);
    timer = setTimeout(kill, Math.max(0, deadline! - machineNow()));
  })
  .on('close', kill);

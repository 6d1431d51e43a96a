// A process of its own, for when `run` is killed outright: nobody renews the lock then, so the command must end.
// Its argument is the command's mark. Its input is the command's pid, and closes when `run` dies.
import { text } from 'node:stream/consumers';
import { Family } from './family';

void text(process.stdin).then((pid) => new Family(parseInt(pid), process.argv[2]!).end(0, 'SIGKILL'));

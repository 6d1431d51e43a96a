import { conformance } from './suite';

conformance('cluster');

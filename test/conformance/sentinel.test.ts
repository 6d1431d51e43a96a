import { conformance } from './suite';

conformance('sentinel');

# Nothing is shared at the C level: this file gets `bytewise.pyx` compiled.

/* Each check makes the calls that its mode would, in a process that then ends. */
#ifndef TOOL_DOCTOR_CHECKS_H
#define TOOL_DOCTOR_CHECKS_H

struct check {
	const char *name;
	const char *(*obstacle)(void); /* NULL if there is none */
	const char *instead;	       /* what happens without it; may be NULL */
};

/* Ends with a NULL name. */
extern const struct check checks[];

#endif

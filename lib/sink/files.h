/* Profile files in a directory: making and naming them. A file is named
 * SERVICE.YYYYMMDDThhmmssZ.PID.N.tprof, and is locked for as long as it is being written. */
#ifndef TKP_SINK_FILES_H
#define TKP_SINK_FILES_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#define TKP_STEM_SIZE 64

struct tkp_file_name {
	char text[NAME_MAX + 1];
};

/* Opens the directory, making it and its parents if need be. */
int tkp_directory_open(const char *path);

/* Returns a descriptor of a new, locked file, or -errno. `serial` supplies the N of the name, and
 * is advanced. */
int tkp_file_create(int directory, const char *service, pid_t pid, unsigned *serial,
		    struct tkp_file_name *name);

/* Gives the SERVICE part of a file name. If the service's name has to be altered to fit, a hash is
 * added so that similar names stay distinct. */
void tkp_file_stem(const char *service, char stem[static TKP_STEM_SIZE]);

/* Whether tkp_file_create() makes such names for the stem ("": for any). */
bool tkp_file_name_matches(const char *name, const char *stem);

#endif

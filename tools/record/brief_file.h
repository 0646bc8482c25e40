/* The one file for all processes that ended without a sample. Each one's note becomes a first
 * chunk, such as the process would have written itself. */
#ifndef TOOL_RECORD_BRIEF_FILE_H
#define TOOL_RECORD_BRIEF_FILE_H

#include "tprof/brief_note.h"

/* Asks the command's processes for notes. The file is made for the first of them. `settings` must
 * stay, and name the directory by its absolute path. */
void brief_file_open(const struct tkp_settings *settings);
/* False if no notes were asked for. */
bool brief_file_add(struct tkp_brief_note *note);
/* Tells of the notes that could not be written. */
void brief_file_close(void);

#endif

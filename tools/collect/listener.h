#ifndef TOOL_COLLECT_LISTENER_H
#define TOOL_COLLECT_LISTENER_H

/* Takes unix:PATH, tcp:HOST:PORT or a port, and says where it listens. Ends the command if it
 * cannot. The descriptor does not block. */
int listener_open(const char *text);
void listener_close(int fd);

#endif

/* What the host's libraries need in a container besides other libraries and their plugins. */
#pragma once

#include "inject/loader/model.h"

/* The host's files and directories from which `library` reads its configuration and its texts. */
struct list host_files_configuration(const struct object *library);

/* The device nodes that this host has for its fabrics, and for copying between processes. */
struct list host_files_devices(void);

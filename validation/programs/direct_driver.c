// Opens the driver itself if VK_DRIVER_FILES is the name of one manifest, as ncnn does, and waits for
// the number of seconds in its first argument. Otherwise it runs the rest of its arguments, which stand for the
// same work through the loader.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments) {
    const char *path = getenv("VK_DRIVER_FILES");
    FILE *manifest = path ? fopen(path, "r") : NULL;
    if (count < 3) {
        return 2;
    }
    if (!manifest) {
        execvp(arguments[2], &arguments[2]);
        return 2;
    }
    char line[1024];
    char library[1024];
    while (fgets(line, sizeof line, manifest)) {
        if (sscanf(line, " \"library_path\" : \"%1023[^\"]", library) == 1 && dlopen(library, RTLD_NOW)) {
            sleep((unsigned)atoi(arguments[1]));
            return 0;
        }
    }
    return 1;
}

// An OpenGL program whose frames are held up by a thread that never draws.
//
// stalls FRAMES WORK_US IDLE_THREADS [KIND...]
//
// The thread "simulation" computes for WORK_US in each frame, and the main thread waits for it.
// Each KIND is planted in turn, in frames 50, 100 and so on: sleep, compute, read, lock or steal.
// The other threads are decoys, which idle as those of real programs do.

#define _GNU_SOURCE
#include <GL/gl.h>
#include <GL/glx.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define NAMED_IN_STACKS __attribute__((noinline))

enum { SIDE = 128, FRAMES_PER_STALL = 50, STALL_US = 400000, NICENESS = 10 };

static int work_us, kind_count;
static char **kinds;
static sem_t frame_begun, frame_simulated, load_wanted, load_begun, never;
static pthread_mutex_t world = PTHREAD_MUTEX_INITIALIZER;
static int to_helper[2], from_helper[2];

static void check(int is_fine, const char *action) {
    if (!is_fine) {
        printf("cannot %s\n", action);
        exit(3);
    }
}

static long now_us(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000L + time.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void spin(clockid_t clock, long us) {
    for (long until = now_us(clock) + us; now_us(clock) < until;) {
        for (volatile int round = 0; round < 50000; round++) {
        }
    }
}

// The helper and the simulation both keep to the first core that they may use.
static void keep_to_one_core(void) {
    cpu_set_t cores;
    check(sched_getaffinity(0, sizeof cores, &cores) == 0, "list the cores");
    int first = 0;
    while (!CPU_ISSET(first, &cores)) {
        first++;
    }
    CPU_ZERO(&cores);
    CPU_SET(first, &cores);
    check(sched_setaffinity(0, sizeof cores, &cores) == 0, "keep to one core");
}

// This is another process. It is a slow source of data, or a rival for a core.
static void helper(void) {
    close(to_helper[1]);
    keep_to_one_core();
    for (char request; read(to_helper[0], &request, 1) == 1;) {
        if (request == 'r') {
            usleep(STALL_US);
            check(write(from_helper[1], &request, 1) == 1, "answer");
        } else {
            spin(CLOCK_MONOTONIC, 2 * STALL_US);
        }
    }
    _exit(0);
}

NAMED_IN_STACKS static void planted_sleep(void) { check(usleep(STALL_US) == 0, "sleep undisturbed"); }

NAMED_IN_STACKS static void planted_compute(void) { spin(CLOCK_THREAD_CPUTIME_ID, STALL_US); }

NAMED_IN_STACKS static void planted_read(void) {
    char answer;
    check(write(to_helper[1], "r", 1) == 1, "ask for data");
    check(read(from_helper[0], &answer, 1) == 1, "read undisturbed");
}

NAMED_IN_STACKS static void planted_lock(void) {
    sem_post(&load_wanted);
    sem_wait(&load_begun);
    check(pthread_mutex_lock(&world) == 0, "lock");
    check(pthread_mutex_unlock(&world) == 0, "unlock");
}

// A thread cannot take its niceness back, so this kind should come last.
NAMED_IN_STACKS static void planted_steal(void) {
    keep_to_one_core();
    check(setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS) == 0, "give way");
    check(write(to_helper[1], "s", 1) == 1, "call the rival");
    spin(CLOCK_THREAD_CPUTIME_ID, STALL_US / 6);
}

static void plant(const char *kind) {
    static const struct {
        const char *kind;
        void (*stall)(void);
    } STALLS[] = {{"sleep", planted_sleep},
                  {"compute", planted_compute},
                  {"read", planted_read},
                  {"lock", planted_lock},
                  {"steal", planted_steal}};
    for (size_t at = 0; at < sizeof STALLS / sizeof *STALLS; at++) {
        if (strcmp(kind, STALLS[at].kind) == 0) {
            STALLS[at].stall();
            return;
        }
    }
    check(0, "plant that kind");
}

NAMED_IN_STACKS static void move_the_world(void) { spin(CLOCK_THREAD_CPUTIME_ID, work_us); }

static void *simulation(void *unused) {
    for (int frame = 0; sem_wait(&frame_begun) == 0; frame++) {
        int stall = frame / FRAMES_PER_STALL - 1;
        if (frame % FRAMES_PER_STALL == 0 && stall >= 0 && stall < kind_count) {
            plant(kinds[stall]);
        }
        move_the_world();
        sem_post(&frame_simulated);
    }
    return unused;
}

static void *loader(void *unused) {
    while (sem_wait(&load_wanted) == 0) {
        pthread_mutex_lock(&world);
        sem_post(&load_begun);
        usleep(STALL_US);
        pthread_mutex_unlock(&world);
    }
    return unused;
}

static void *ticker(void *period_us) {
    while (usleep((useconds_t)(size_t)period_us) == 0) {
    }
    return NULL;
}

static void *idler(void *unused) {
    sem_wait(&never);
    return unused;
}

static void start(const char *name, void *(*work)(void *), size_t argument) {
    pthread_t thread;
    check(pthread_create(&thread, NULL, work, (void *)argument) == 0, "start a thread");
    pthread_setname_np(thread, name);
}

static Window open_window(Display *display) {
    int wanted[] = {GLX_RGBA, GLX_DOUBLEBUFFER, None};
    XVisualInfo *visual = glXChooseVisual(display, DefaultScreen(display), wanted);
    check(visual != NULL, "find a visual");
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes attributes = {
        .colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    Window window = XCreateWindow(display, root, 0, 0, SIDE, SIDE, 0, visual->depth, InputOutput,
                                  visual->visual, CWColormap, &attributes);
    XMapWindow(display, window);
    check(glXMakeCurrent(display, window, glXCreateContext(display, visual, NULL, True)),
          "make a context");
    return window;
}

int main(int count, char **arguments) {
    check(count >= 4, "run without three numbers");
    int frames = atoi(arguments[1]);
    work_us = atoi(arguments[2]);
    kinds = arguments + 4;
    kind_count = count - 4;
    check(pipe(to_helper) == 0 && pipe(from_helper) == 0, "make pipes");
    if (fork() == 0) {
        helper();
    }
    sem_t *semaphores[] = {&frame_begun, &frame_simulated, &load_wanted, &load_begun, &never};
    for (size_t at = 0; at < sizeof semaphores / sizeof *semaphores; at++) {
        sem_init(semaphores[at], 0, 0);
    }
    start("simulation", simulation, 0);
    start("loader", loader, 0);
    start("audio", ticker, 5000);
    start("autosave", ticker, 700000);
    for (int idle = atoi(arguments[3]); idle > 0; idle--) {
        start("pool", idler, 0);
    }

    Display *display = XOpenDisplay(NULL);
    check(display != NULL, "open the display");
    Window window = open_window(display);
    long start_us = now_us(CLOCK_MONOTONIC);
    for (int frame = 0; frame < frames; frame++) {
        sem_post(&frame_begun);
        check(sem_wait(&frame_simulated) == 0, "wait undisturbed");
        glClear(GL_COLOR_BUFFER_BIT);
        glRectf(-0.5f, -0.5f, 0.5f, 0.5f);
        glXSwapBuffers(display, window);
    }
    glFinish();
    printf("MILLISECONDS %ld\n", (now_us(CLOCK_MONOTONIC) - start_us) / 1000);
    return 0;
}

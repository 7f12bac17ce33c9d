// Package beneath opens and replaces files below a sandbox's folder, from the worker's own process.
//
// It follows no symbolic link and enters no other file system. Through either, a path could mean
// something else to the worker than to a command, as /proc/self does. Only Linux can promise that.
package beneath

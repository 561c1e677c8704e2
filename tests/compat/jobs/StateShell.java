import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

import org.apache.mesos.state.InMemoryState;
import org.apache.mesos.state.LevelDBState;
import org.apache.mesos.state.LogState;
import org.apache.mesos.state.State;
import org.apache.mesos.state.Variable;
import org.apache.mesos.state.ZooKeeperState;

/**
 * Makes one call of the state package for each line of input, whose words tabs separate, and prints
 * one line in answer. Futures are known by their numbers, and values are in base 64.
 */
public final class StateShell {
    private final List<Future<?>> futures = new ArrayList<>();
    private State state;

    private int keep(Future<?> future) {
        futures.add(future);
        return futures.size() - 1;
    }

    private Future<?> future(String number) {
        return futures.get(Integer.parseInt(number));
    }

    private Variable variable(String number) throws Exception {
        return (Variable) future(number).get();
    }

    private static String show(Object result) {
        if (result instanceof Variable) {
            return "=" + Base64.getEncoder().encodeToString(((Variable) result).value());
        }
        if (result instanceof Iterator) {
            List<Object> names = new ArrayList<>();
            ((Iterator<?>) result).forEachRemaining(names::add);
            return names.toString();
        }
        return String.valueOf(result);
    }

    private static State open(String[] words) {
        if (words.length == 3) {
            return new ZooKeeperState(words[1], 10, TimeUnit.SECONDS, words[2]);
        }
        // Chronos calls this one, with nulls unless it has --zk_auth.
        boolean isOpen = words[3].isEmpty();
        return new ZooKeeperState(words[1], 10000, TimeUnit.MILLISECONDS, words[2],
            isOpen ? null : words[3], isOpen ? null : words[4].getBytes(StandardCharsets.UTF_8));
    }

    private Object call(String[] words) throws Exception {
        switch (words[0]) {
            case "open":
                state = open(words);
                return "opened";
            case "fetch":
                return keep(state.fetch(words.length > 1 ? words[1] : null));
            case "store":
                byte[] value = words.length > 2 ? Base64.getDecoder().decode(words[2]) : null;
                return keep(state.store(variable(words[1]).mutate(value)));
            case "expunge":
                return keep(state.expunge(variable(words[1])));
            case "names":
                return keep(state.names());
            case "get":
                return words.length == 2 ? future(words[1]).get()
                    : future(words[1]).get(Long.parseLong(words[2]), TimeUnit.MILLISECONDS);
            case "cancel":
                return future(words[1]).cancel(true);
            case "status":
                return future(words[1]).isDone() + " " + future(words[1]).isCancelled();
            case "interrupt":
                Thread.currentThread().interrupt();
                return "interrupted";
            case "forget":
                futures.clear();
                state = null;
                System.gc();
                return "forgotten";
            case "foreign":
                return state.store(new InMemoryState().fetch("x").get());
            case "leveldb":
                return new LevelDBState("state");
            default:
                return new LogState(words[1], 10, TimeUnit.SECONDS, "/log", 1, "log");
        }
    }

    public static void main(String[] arguments) throws Exception {
        StateShell shell = new StateShell();
        PrintStream out = new PrintStream(System.out, true, "UTF-8");
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            try {
                out.println(show(shell.call(line.split("\t", -1))));
            } catch (Exception failure) {
                out.println(failure.getClass().getSimpleName() + ": " + failure.getMessage());
            }
        }
    }
}

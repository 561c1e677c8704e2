import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;

/** Records a driver's callbacks, so that a test can be written as one straight line. */
final class Callbacks {
    private final List<String> names = new ArrayList<>();
    private final List<Object> values = new ArrayList<>();

    static void require(boolean condition, Object what) {
        if (!condition) {
            throw new AssertionError(what);
        }
    }

    <T> T as(Class<T> type) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type},
            (proxy, method, arguments) -> add(method.getName(), arguments[arguments.length - 1])));
    }

    private synchronized Object add(String name, Object value) {
        names.add(name);
        values.add(value);
        notifyAll();
        return null;
    }

    /** The last argument of the first such callback that is wanted. */
    synchronized <T> T take(String name, Class<T> type, Predicate<T> wanted) throws Exception {
        // Another thread may take one during the wait, so each search starts afresh.
        while (true) {
            for (int i = 0; i < names.size(); i++) {
                if (names.get(i).equals(name) && wanted.test(type.cast(values.get(i)))) {
                    names.remove(i);
                    return type.cast(values.remove(i));
                }
            }
            wait();
        }
    }

    <T> T take(String name, Class<T> type) throws Exception {
        return take(name, type, value -> true);
    }
}
